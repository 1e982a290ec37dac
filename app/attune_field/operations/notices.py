"""What one subscriber is told of the log's events."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from attune_field.index.follower import FieldIndex
from attune_field.index.space import Space
from attune_field.operations.access import Actor, Caller
from attune_field.operations.new_units import new_unit
from attune_field.operations.outlook import need_of
from attune_field.operations.stale_notices import stale_for
from attune_field.operations.telling import Teller, may_know
from attune_field.push.cursors import cursor_of
from attune_field.ranking.need import Need
from attune_field.ranking.selection import rounded
from attune_field.ranking.view import View
from attune_field.store import tasks
from attune_field.store.log import Event
from attune_field.store.subscriptions import Subscription
from attune_protocol.attunement import Scope
from attune_protocol.record import RecordPayload
from attune_protocol.subscriptions import Notification
from attune_protocol.units import Confidence, Intent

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
    requires_action: bool = False
    stale: str | None = None


async def notices(subscriber: Subscriber, events: list[Event]) -> dict[int, Notification]:
    """By the position of their events."""
    caller, actor, subscription = subscriber.caller, subscriber.actor, subscriber.subscription
    events = [event for event in events if event.kind in subscription.events]
    if not events:
        return {}
    index = await caller.index()
    need = await caller.node.embed(need_of(index, actor, Scope(role=actor.agent.role, max_units=1)))
    verdicts = [
        verdict
        for event in events
        if may_know(actor.viewer, index, event)
        and (verdict := await _judge(subscriber, need, index, event))
        and (verdict.addressed or verdict.score >= subscription.min_relevance)
    ]
    teller = await Teller.of(actor.viewer, index, [verdict.event for verdict in verdicts])
    return {verdict.event.position: _notification(subscription, teller, verdict) for verdict in verdicts}


def entity_of(event: Event) -> Hashable:
    """What an event is about, for debouncing."""
    family = event.kind.partition(".")[0]
    about = {"conflict": event.conflict_id, "agent": event.agent_id, "session": event.session_id}
    return family, about.get(family, event.unit_id or event.task_id)


def _notification(subscription: Subscription, teller: Teller, verdict: _Verdict) -> Notification:
    event = verdict.event
    return Notification(
        subscription_id=subscription.id,
        event=event.kind,
        epoch=event.epoch,
        relevance_score=verdict.score,
        summary=teller.of_unit(event, verdict.stale) if verdict.stale else teller.tell(event),
        memory_unit_id=event.unit_id,
        conflict_id=event.conflict_id,
        task_id=event.task_id,
        requires_action=verdict.requires_action,
        replaced_by=teller.replacement(event),
        cursor=cursor_of(event),
    )


async def _judge(subscriber: Subscriber, need: Need, index: FieldIndex, event: Event) -> _Verdict | None:
    """None for an event that is not this agent's to hear."""
    actor, facts = subscriber.actor, event.facts
    if event.kind.startswith(("agent.", "session.")):
        # There is no text to score, and whoever asks for these wants them all.
        return None if (event.kind, event.agent_id) == ("agent.joined", actor.id) else _Verdict(event, 1.0)
    if event.kind == "handoff.incoming":
        return _Verdict(event, 1.0, addressed=True, requires_action=True) if facts["to_agent"] == actor.id else None
    if event.task_id:
        given = event.kind == "task.assigned" and facts["assignee"] == actor.id != event.agent_id
        return _Verdict(event, await _score_task(subscriber, need, event), actor.id in facts["concerns"], given)

    places = [index.locate(unit_id) for unit_id in facts.get("units") or [event.unit_id]]
    own = any(space.label(row).author == actor.id for space, row in places)
    stale = stale_for(actor, index, event) if event.kind == "context.stale" else None
    if (own and event.kind == "memory.recorded") or (event.kind == "context.stale" and not stale):
        return None
    for space, row in places:
        await index.bring(space, np.array([row]))
    score = max(_score(subscriber, need, space, row, event.epoch) for space, row in places)
    addressed = own or bool(stale)
    return _Verdict(
        event, score, addressed, addressed and event.kind in _CALLS_TO_ACTION, stale.reason if stale else None
    )


def _score(subscriber: Subscriber, need: Need, space: Space, row: int, epoch: int) -> float:
    view = View(space, subscriber.actor.viewer.sees, epoch)
    return float(rounded(subscriber.caller.node.ranker.rank(need, view, np.array([row])).scores)[0])


async def _score_task(subscriber: Subscriber, need: Need, event: Event) -> float:
    """As a unit would score that had the task's title for its text."""
    (stored,) = (await tasks.by_ids(subscriber.caller.db, event.session_id, [event.task_id or ""])).values()
    title, embedding, space = stored.task.title, subscriber.caller.node.embedding, Space()
    intent = Intent(purpose=title, task_id=event.task_id)
    payload = RecordPayload(
        type="finding", content=title, intent=intent, confidence=Confidence(score=1, reasoning=title)
    )
    unit = new_unit(subscriber.actor, payload, event.epoch)
    unit.source.agent_id, unit.source.session_id = "", subscriber.actor.session_id
    space.add(unit)
    if embedding and (vectors := await embedding.of_questions([title, title])) is not None:
        space.embed(0, vectors)
    return _score(subscriber, need, space, 0, event.epoch)
