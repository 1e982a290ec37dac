"""Compact by the operator's rules, which go by time because epochs can jump."""

import time
from dataclasses import replace
from functools import partial

from attune_field.node import Node
from attune_field.operations.access import OWN_PREFIX, Actor
from attune_field.operations.compact import Job
from attune_field.operations.duty import alone
from attune_field.settings import RetentionRule, Settings
from attune_field.store import sessions, shelf
from attune_field.store.agents import Agent
from attune_protocol.authority import Authority
from attune_protocol.compaction import CompactFilter, CompactPayload
from attune_protocol.units import MemoryUnit
from attune_protocol.wire import MAX_EPOCH

# It is cleared for every class, but is no human: it archives no directive.
KEEPER = Actor(Agent(f"{OWN_PREFIX}retention", 0, "", "retention", [], Authority.SESSION_CREATOR))


async def apply_retention(node: Node) -> None:
    async def apply_all(field: str) -> None:
        for rule in node.settings.retention:
            if rule.field in (None, field):
                await _apply(node, field, rule)

    for field in await node.store.fields() if node.settings.retention else ():
        await alone(node, field, "retention", partial(apply_all, field))


def retention_days(settings: Settings, field: str, unit: MemoryUnit) -> float | None:
    """After how long a rule purges the unit, if its status stays as it is."""

    def covers(rule: RetentionRule) -> bool:
        named = ((unit.type, rule.types), (unit.status, rule.status), (unit.classification, rule.classification))
        return rule.field in (None, field) and all(not wanted or own in wanted for own, wanted in named)

    purging = (rule for rule in settings.retention if rule.strategy == "purge" and covers(rule))
    return min((rule.older_than_days for rule in purging), default=None)


async def _apply(node: Node, field: str, rule: RetentionRule) -> None:
    db, wanted = node.store.read(field), CompactFilter(max_age_epochs=0, types=rule.types, status=rule.status)
    payload = CompactPayload(strategy=rule.strategy, filter=wanted, reason=f"Older than {rule.older_than_days:g} days")
    job = Job(KEEPER, payload, before=time.time() - rule.older_than_days * 86400, classes=rule.classification)
    stubs = await shelf.matching(db, wanted, MAX_EPOCH, job.before)
    for session_id in [None] if rule.strategy == "purge" else {stub.label.session_id for stub in stubs}:
        session = await sessions.get(db, session_id) if session_id else None
        job = replace(job, actor=replace(KEEPER, session=session))
        plan = await job.plan(node, db, MAX_EPOCH)
        if plan.summaries or job.shelved_unquoted(await job.matching(db, MAX_EPOCH)):
            await node.store.write(field, partial(job.carry_out, plan=plan))
            if rule.strategy == "purge":
                await node.store.database.scrub()
