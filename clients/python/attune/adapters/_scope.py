"""The scope that a programmer sets once, for every ATTUNE of an adapter."""

from typing import Any

from attune._agent import DEFAULT_MAX_UNITS, Agent, Data
from attune._link import given
from attune_protocol.attunement import Scope
from attune_protocol.validation import parse


def checked_scope(agent: Agent, scope: Scope | Data | None, **defaults: Any) -> Scope:
    """A fault shows now, and not in a run. A key that is None is not set, so it cannot lift the budget."""
    chosen = scope.model_dump(exclude_unset=True) if isinstance(scope, Scope) else scope or {}
    return parse(Scope, {"role": agent.info.role, "max_units": DEFAULT_MAX_UNITS, **defaults, **given(**chosen)})
