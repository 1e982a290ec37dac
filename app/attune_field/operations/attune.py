"""ATTUNE: score what is in scope, then give out the best of it that fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from attune_field.index.follower import Dispute, FieldIndex
from attune_field.index.space import NEVER, Space
from attune_field.labels import Label
from attune_field.operations.access import Actor
from attune_field.operations.call import Call
from attune_field.operations.statuses import shown_status
from attune_field.ranking.budget import Budget
from attune_field.ranking.need import Need
from attune_field.ranking.ranker import Ranking
from attune_field.ranking.scoping import in_scope
from attune_field.security.screening import check_limit
from attune_field.store import conflicts, units
from attune_field.store.reader import Reader
from attune_protocol.attunement import AttuneAnswer, AttunePayload, ContextBudget, ScopedUnit
from attune_protocol.authority import Authority
from attune_protocol.conflicts import Conflict
from attune_protocol.errors import InvalidPayload

_SPARE_CANDIDATES = 50
"""How many units past `max_units` are tried, in place of those that did not fit."""
_OWN_CONFLICTS = 100


@dataclass(frozen=True)
class _View:
    """The field as one agent sees it at one epoch."""

    db: Reader
    index: FieldIndex
    actor: Actor
    epoch: int

    def open_among(self, disputes: list[Dispute] | None) -> list[str]:
        return [each.id for each in disputes or () if each.is_open(self.epoch) and self.actor.viewer.sees(*each.labels)]

    async def conflicts(self, ids: list[str]) -> dict[str, Conflict]:
        """As they stood: any that has been resolved since was still open."""
        found = {conflict_id: each.conflict for conflict_id, each in (await conflicts.by_ids(self.db, ids)).items()}
        for conflict in found.values():
            if conflict.status == "resolved":
                conflict.status, conflict.resolution = "detected", None
        return found

    async def entries(
        self, space: Space, ranking: Ranking, places: list[int]
    ) -> list[tuple[ScopedUnit, list[Conflict]]]:
        ids = [space.ids[ranking.rows[place]] for place in places]
        disputes = {unit_id: self.open_among(self.index.disputes_over.get(unit_id)) for unit_id in ids}
        stored = await units.by_ids(self.db, ids)
        found = await self.conflicts([conflict_id for each in disputes.values() for conflict_id in each])
        entries = []
        for place, unit_id in zip(places, ids, strict=True):
            unit, explanation = stored[unit_id].unit, ranking.explain(place)
            unit.status = shown_status(unit, contested=bool(disputes[unit_id]), embedded=bool(stored[unit_id].embedder))
            entry = ScopedUnit(
                memory_unit=unit,
                relevance_score=round(float(ranking.scores[place]), 4),
                relevance_reason=explanation.reason,
                signals=explanation.signals,
                format="full",
            )
            entries.append((entry, [found[conflict_id] for conflict_id in disputes[unit_id]]))
        return entries


async def attune(call: Call, payload: AttunePayload) -> AttuneAnswer:
    node, scope, db = call.node, payload.scope, call.caller.db
    check_limit("scope.max_units", scope.max_units, node.settings.max_units)
    check_limit("scope.interests", len(scope.interests or ()), node.settings.max_interests)
    actor = await call.actor(db, Authority.OBSERVER)
    need = await node.embed(_need(actor, payload))
    index = await node.index(db.field, call.caller.head)
    view = _View(db, index, actor, min(index.mark.epoch, NEVER if scope.as_of_epoch is None else scope.as_of_epoch))

    def wanted(label: Label) -> bool:
        return actor.viewer.sees(label) and (scope.include_own or label.author != actor.id)

    space = index.spaces.get(actor.session_id) or Space()
    rows = in_scope(space, scope, wanted, max(payload.since_epoch or 0, scope.since_epoch or 0), view.epoch)
    ranking = node.ranker.rank(need, space, rows, view.epoch)
    passed = np.flatnonzero(ranking.scores.astype(float).round(4) >= (scope.relevance_threshold or 0))
    order = passed if scope.catch_up else passed[np.lexsort((-passed, -ranking.scores[passed]))]

    budget = Budget(scope.max_tokens, {term for topic in need.topics for term in topic.terms})
    await _fill(budget, view, space, ranking, iter(order[: scope.max_units + _SPARE_CANDIDATES].tolist()), payload)
    own = view.open_among(index.disputes_of.get(actor.id))
    for conflict in (await view.conflicts(own[-_OWN_CONFLICTS:])).values():
        budget.offer_conflict(conflict)

    has_more = scope.catch_up and len(budget.record) < len(order)
    return AttuneAnswer(
        record=sorted(budget.record, key=lambda entry: -entry.relevance_score),
        conflicts=list(budget.conflicts.values()),
        conflicts_omitted=len(set(own) - budget.conflicts.keys()),
        context_budget=ContextBudget(
            units_returned=len(budget.record),
            units_available=len(order),
            tokens_used=budget.used,
            tokens_budget=scope.max_tokens,
        ),
        epoch=int(space.epoch.values[space.rows[budget.record[-1].memory_unit.id]]) if has_more else view.epoch,
        has_more=has_more if scope.catch_up else None,
        degraded=None if need.has_vectors else "Ranked by keyword alone: the embedder is unavailable.",
    )


def _need(actor: Actor, payload: AttunePayload) -> Need:
    scope = payload.scope
    interests = actor.agent.interests if scope.interests is None else scope.interests
    task_id = scope.active_task_id or actor.agent.current_task_id
    return Need.of(actor.id, scope.role, interests, payload.context_hint, task_id, scope.recency_weight)


async def _fill(
    budget: Budget, view: _View, space: Space, ranking: Ranking, places: Iterator[int], payload: AttunePayload
) -> None:
    scope, size = payload.scope, payload.scope.max_units
    while len(budget.record) < scope.max_units and (page := list(islice(places, size))):
        for entry, its_conflicts in await view.entries(space, ranking, page):
            if len(budget.record) == scope.max_units:
                return
            if budget.offer(entry, its_conflicts, payload.format) or not scope.catch_up:
                continue
            # Catching up may skip nothing, and must always get somewhere.
            if not budget.record and not budget.offer(entry, its_conflicts, "ids_only"):
                raise InvalidPayload("scope.max_tokens: too few to catch up past the next unit", "Raise max_tokens.")
            return
        size = _SPARE_CANDIDATES
