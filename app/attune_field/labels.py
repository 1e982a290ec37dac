"""The facts about a unit that decide who may see it."""

from collections.abc import Iterable
from typing import NamedTuple, Self, get_args

from attune_protocol.units import Classification, MemoryUnit, UnitType


class Label(NamedTuple):
    session_id: str | None
    classification: Classification
    author: str
    type: UnitType

    @classmethod
    def of(cls, unit: MemoryUnit) -> Self:
        return cls(unit.source.session_id, unit.classification, unit.source.agent_id, unit.type)


def highest_class(classes: Iterable[Classification]) -> Classification:
    """What is derived from units takes this of theirs."""
    return max(classes, key=get_args(Classification).index)
