"""The facts about a unit that decide who may see it."""

from typing import NamedTuple, Self

from attune_protocol.units import Classification, MemoryUnit, UnitType


class Label(NamedTuple):
    session_id: str | None
    classification: Classification
    author: str
    type: UnitType

    @classmethod
    def of(cls, unit: MemoryUnit) -> Self:
        return cls(unit.source.session_id, unit.classification, unit.source.agent_id, unit.type)
