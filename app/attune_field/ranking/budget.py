"""Fill an answer without going over its token budget."""

import math
from collections.abc import Collection, Sequence

from pydantic import BaseModel

from attune_field.ranking.summary import summarise
from attune_field.ranking.tokens import estimate_tokens
from attune_protocol.attunement import Format, ScopedUnit, UnitRef
from attune_protocol.conflicts import Conflict
from attune_protocol.units import Confidence, MemoryUnit

_SUMMARY_TOKENS = 80


class Budget:
    def __init__(self, max_tokens: int | None, wanted_terms: Collection[str]) -> None:
        self._limit = max_tokens or math.inf
        self._wanted_terms = wanted_terms
        self.record: list[ScopedUnit] = []
        self.conflicts: dict[str, Conflict] = {}
        self.used = 0

    def offer(self, entry: ScopedUnit, conflicts: Sequence[Conflict], format: Format) -> bool:
        """Take the unit, as a summary if it must be, together with its conflicts. Else take neither."""
        new = [conflict for conflict in conflicts if conflict.id not in self.conflicts]
        overhead = sum(map(_cost, new))
        room = self._limit - self.used - overhead
        shaped = self._shape(entry, format, room)
        if shaped is None or (cost := _cost(shaped)) > room:
            return False
        self.record.append(shaped)
        self.conflicts.update({conflict.id: conflict for conflict in new})
        self.used += cost + overhead
        return True

    def offer_conflict(self, conflict: Conflict) -> None:
        if conflict.id not in self.conflicts and self.used + (cost := _cost(conflict)) <= self._limit:
            self.conflicts[conflict.id] = conflict
            self.used += cost

    def _shape(self, entry: ScopedUnit, format: Format, room: float) -> ScopedUnit | None:
        unit = entry.memory_unit
        if format == "ids_only" or not isinstance(unit, MemoryUnit):
            return entry.model_copy(update={"memory_unit": UnitRef(id=unit.id), "format": "ids_only"})
        if format == "full" and (room == math.inf or _cost(entry) <= room):
            return entry
        confidence = Confidence(score=unit.confidence.score) if unit.confidence else None
        brief = unit.model_copy(update={"content": "", "confidence": confidence})
        shaped = entry.model_copy(update={"memory_unit": brief, "format": "summary"})
        tokens = int(min(room - _cost(shaped), 2 * _SUMMARY_TOKENS))
        brief.content = summarise(unit.content, self._wanted_terms, tokens) or ""
        return shaped if brief.content else None


def _cost(part: BaseModel) -> int:
    return estimate_tokens(part.model_dump_json()) + 2  # For the comma or brackets around it.
