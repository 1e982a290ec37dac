"""What one subscriber is told of the log's events."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np

from attune_field.index.follower import FieldIndex
from attune_field.operations.access import Actor, Caller
from attune_field.operations.stale_notices import stale_for
from attune_field.push.cursors import cursor_of
from attune_field.ranking.need import Need
from attune_field.ranking.selection import rounded
from attune_field.ranking.view import View
from attune_field.store import conflicts, units
from attune_field.store.conflicts import StoredConflict
from attune_field.store.log import Event
from attune_field.store.subscriptions import Subscription
from attune_field.store.units import StoredUnit
from attune_protocol.subscriptions import Notification

_EXCERPT = 200
_CALLS_TO_ACTION = ("conflict.detected", "conflict.escalated", "memory.contested", "context.stale")


@dataclass(frozen=True)
class Subscriber:
    caller: Caller
    actor: Actor
    subscription: Subscription


@dataclass(frozen=True)
class _Verdict:
    event: Event
    score: float
    addressed: bool = False
    replacement: str | None = None
    reason: str | None = None


async def notices(subscriber: Subscriber, events: list[Event]) -> dict[int, Notification]:
    """By the position of their events."""
    caller, agent, subscription = subscriber.caller, subscriber.actor.agent, subscriber.subscription
    events = [event for event in events if event.kind in subscription.events]
    if not events:
        return {}
    need = await caller.node.embed(
        replace(Need.of(agent.id, agent.role, agent.interests), task_id=agent.current_task_id)
    )
    index = await caller.node.index(caller.key.field, events[-1])
    verdicts = [
        verdict
        for event in events
        if (verdict := _judge(subscriber, need, index, event))
        and (verdict.addressed or verdict.score >= subscription.min_relevance)
    ]
    its_units = await units.by_ids(caller.db, {each.event.unit_id for each in verdicts if each.event.unit_id})
    its_conflicts = await conflicts.by_ids(
        caller.db, {each.event.conflict_id for each in verdicts if each.event.conflict_id}
    )
    return {
        verdict.event.position: Notification(
            subscription_id=subscription.id,
            event=verdict.event.kind,
            epoch=verdict.event.epoch,
            relevance_score=verdict.score,
            summary=_summary(verdict, its_units, its_conflicts),
            memory_unit_id=verdict.event.unit_id,
            conflict_id=verdict.event.conflict_id,
            requires_action=verdict.addressed and verdict.event.kind in _CALLS_TO_ACTION,
            replaced_by=verdict.replacement,
            cursor=cursor_of(verdict.event),
        )
        for verdict in verdicts
    }


def entity_of(event: Event) -> str | None:
    """What an event is about, for debouncing."""
    return {"conflict": event.conflict_id, "memory": event.unit_id, "context": f"stale {event.unit_id}"}.get(
        event.kind.partition(".")[0], event.agent_id
    )


def _judge(subscriber: Subscriber, need: Need, index: FieldIndex, event: Event) -> _Verdict | None:
    """None for an event that is not this agent's to hear."""
    actor, ranker = subscriber.actor, subscriber.caller.node.ranker
    if event.kind.startswith("agent."):
        in_view = event.session_id is None or actor.viewer.sees_session(event.session_id)
        # There is no text to score, and whoever asks for these wants them all.
        return _Verdict(event, 1.0) if in_view and event.agent_id != actor.id else None

    places = [index.locate(unit_id) for unit_id in event.facts.get("units") or [event.unit_id]]
    labels = [space.label(row) for space, row in places]
    behind = index.disputes[event.conflict_id].labels if event.conflict_id else ()
    own = any(label.author == actor.id for label in labels)
    if not actor.viewer.sees(*labels, *behind) or (own and event.kind == "memory.recorded"):
        return None
    views = [(View(space, actor.viewer.sees, event.epoch), row) for space, row in places]
    score = max(rounded(ranker.rank(need, view, np.array([row])).scores)[0] for view, row in views)
    if event.kind == "context.stale":
        stale = stale_for(actor, index, event)
        return _Verdict(event, float(score), True, stale.replaced_by, stale.reason) if stale else None
    by = event.facts.get("replaced_by")
    return _Verdict(event, float(score), own, by if by and actor.viewer.sees(index.label(by)) else None)


def _summary(verdict: _Verdict, its_units: dict[str, StoredUnit], its_conflicts: dict[str, StoredConflict]) -> str:
    event = verdict.event
    family, _, change = event.kind.partition(".")
    if family == "conflict" and event.conflict_id:
        stored = its_conflicts[event.conflict_id]
        sensitive = any(label.classification == "SENSITIVE" for label in stored.labels)
        return f"Conflict {change}{_excerpt(stored.conflict.description, sensitive)}"
    if family in ("memory", "context") and event.unit_id:
        unit = its_units[event.unit_id].unit
        replacement = f" by {verdict.replacement}" if verdict.replacement else ""
        what = f"{unit.source.agent_id}'s {unit.type.replace('_', ' ')} was {verdict.reason or change + replacement}"
        return what + _excerpt(unit.content, unit.classification == "SENSITIVE")
    return f"{event.agent_id} {change}"


def _excerpt(text: str, sensitive: bool) -> str:
    if sensitive:
        return " (SENSITIVE)"
    first, *rest = textwrap.wrap(" ".join(text[: 4 * _EXCERPT].split()), _EXCERPT) or [""]
    return f": {first}{'…' if rest else ''}"
