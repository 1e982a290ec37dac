"""What this Field tells agents that it can do."""

from typing import get_args

from attune_protocol.agents import Capabilities
from attune_protocol.conflicts import Strategy
from attune_protocol.envelope import VERSION, Operation

CAPABILITIES = Capabilities(
    conformance_level=3,
    supported_operations=list(get_args(Operation)),
    protocol_version=VERSION,
    persistence=True,
    conflict_strategies=list(get_args(Strategy)),
)
