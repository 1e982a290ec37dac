"""The field as one agent sees it at one epoch, statuses and conflicts included."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from attune_field.index.follower import FieldIndex, IndexedConflict
from attune_field.operations.access import Actor
from attune_field.operations.statuses import shown_status
from attune_field.ranking.budget import Candidate
from attune_field.ranking.need import Need
from attune_field.ranking.selection import Pick
from attune_field.ranking.view import View
from attune_field.store import conflicts
from attune_protocol.attunement import Scope, ScopedUnit
from attune_protocol.conflicts import Conflict
from attune_protocol.units import MemoryUnit


def need_of(index: FieldIndex, actor: Actor, scope: Scope) -> Need:
    need = Need.of(actor.id, scope.role, actor.agent.interests if scope.interests is None else scope.interests)
    board = index.board(actor.session_id)
    task_id = scope.active_task_id or board.current(actor.id)
    recency_weight = need.recency_weight if scope.recency_weight is None else scope.recency_weight
    return replace(need, task_id=task_id, prerequisites=board.prerequisites(task_id), recency_weight=recency_weight)


def units_given(candidates: Iterable[Candidate], record: Iterable[ScopedUnit]) -> list[MemoryUnit]:
    """Whole, in whatever form the record has them."""
    given, units = {each.memory_unit.id for each in record}, (each.entry.memory_unit for each in candidates)
    return [unit for unit in units if unit.id in given and isinstance(unit, MemoryUnit)]


class Outlook:
    def __init__(
        self, index: FieldIndex, actor: Actor, as_of_epoch: int | None = None, *, archived: bool = False
    ) -> None:
        self.index, self._actor, self._viewer = index, actor, actor.viewer
        self.mark = index.mark
        self.epoch = index.mark.epoch if as_of_epoch is None else min(index.mark.epoch, as_of_epoch)
        self.views = [
            View(space, actor.viewer.sees, self.epoch, archived=archived) for space in index.spaces_of(actor.sessions)
        ]

    def own_conflicts(self) -> list[str]:
        return self._open(self.index.conflicts_of.get(self._actor.id, ()))

    def conflicts_over(self, unit_id: str) -> list[str]:
        return self._open(self.index.conflicts_over.get(unit_id, ()))

    async def conflicts(self, ids: Sequence[str]) -> dict[str, Conflict]:
        """As they stood at the epoch, when they were all open."""
        found = {key: each.conflict for key, each in (await conflicts.by_ids(self.index.db, ids)).items()}
        for conflict in found.values():
            moves = [each for each in self.index.conflicts[conflict.id].moves if each.epoch <= self.epoch]
            conflict.votes = {each.agent_id or "": each.facts["choice"] for each in moves if "choice" in each.facts}
            conflict.status, conflict.resolution = "escalated", None
            if all(each.kind != "conflict.escalated" for each in moves):
                conflict.status, conflict.escalation = "resolving" if moves else "detected", None
        return found

    async def candidates(self, picks: Sequence[Pick]) -> list[Candidate]:
        holding = {pick.unit_id: self.conflicts_over(pick.unit_id) for pick in picks}
        stored = await self.index.bodies.by_ids(list(holding))
        found = await self.conflicts([conflict_id for each in holding.values() for conflict_id in each])
        candidates = []
        for pick in (each for each in picks if each.unit_id in stored):  # One may just have been purged.
            unit, held_by = stored[pick.unit_id].unit, holding[pick.unit_id]
            unit.status = shown_status(unit, contested=bool(held_by), embedded=bool(stored[unit.id].embedder))
            space, row = self.index.locate(unit.id)
            unit.archived = bool(space.archived_at.values[row] <= self.epoch)
            repeated = f" It was recorded {pick.repeats} times." if pick.repeats > 1 else ""
            entry = ScopedUnit(
                memory_unit=unit,
                relevance_score=pick.score,
                relevance_reason=pick.explanation.reason + repeated,
                signals=pick.explanation.signals,
                format="full",
                repeats=pick.repeats,
            )
            candidates.append(Candidate(entry, [found[conflict_id] for conflict_id in held_by], pick.binding))
        return candidates

    def _open(self, holding: Iterable[IndexedConflict]) -> list[str]:
        return [each.id for each in holding if each.is_open(self.epoch) and self._viewer.sees(*each.labels)]
