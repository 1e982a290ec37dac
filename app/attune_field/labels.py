"""The facts about a unit that decide who may see it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self, get_args

from attune_protocol.units import Classification, MemoryUnit, UnitType

KeptAs = Literal["note", "private", "shared"]
"""What an entry of the long-term memory is: a note, a pattern of its author's alone, or one that is promoted."""


class Label(NamedTuple):
    session_id: str | None
    classification: Classification
    author: str
    type: UnitType
    kept_as: KeptAs | None = None

    @classmethod
    def of(cls, unit: MemoryUnit, kept_as: KeptAs | None = None) -> Self:
        return cls(unit.source.session_id, unit.classification, unit.source.agent_id, unit.type, kept_as)

    @classmethod
    def of_row(cls, row: Mapping[Any, Any], prefix: str = "") -> Self:
        return cls(*(row[prefix + name] for name in cls._fields))

    @property
    def is_sensitive(self) -> bool:
        return self.classification == "SENSITIVE"

    @property
    def stays_in_memory(self) -> bool:
        """Whether it is kept out of the search tables of a field that is offloaded."""
        return self.is_sensitive or self.kept_as is not None


def highest_class(classes: Iterable[Classification]) -> Classification:
    """What is derived from units takes this of theirs."""
    return max(classes, key=get_args(Classification).index)


def session_of(labels: Iterable[Label]) -> str | None:
    """Units that are seen together are in one session at most, and the others outside it."""
    return next((each.session_id for each in labels if each.session_id), None)
