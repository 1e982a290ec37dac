"""What this Field tells agents that it can do."""

from typing import get_args

from attune_protocol.agents import Capabilities
from attune_protocol.conflicts import Strategy
from attune_protocol.envelope import VERSION

CAPABILITIES = Capabilities(
    conformance_level=1,
    supported_operations=["REGISTER", "DEREGISTER", "RECORD", "ATTUNE", "DETECT", "MERGE", "SUBSCRIBE"],
    protocol_version=VERSION,
    persistence=True,
    conflict_strategies=list(get_args(Strategy)),
)
