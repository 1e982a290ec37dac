"""Compact by the operator's rules, which go by time because epochs can jump."""

import time
from dataclasses import replace
from functools import partial

from attune_field.node import Node
from attune_field.operations.access import Actor
from attune_field.operations.compact import Job
from attune_field.settings import RetentionRule
from attune_field.store import sessions, shelf
from attune_field.store.agents import Agent
from attune_protocol.authority import Authority
from attune_protocol.compaction import CompactFilter, CompactPayload
from attune_protocol.wire import MAX_EPOCH

# It is cleared for every class, but is no human: it archives no directive.
_KEEPER = Actor(Agent("attune:retention", 0, "", "retention", [], Authority.SESSION_CREATOR))


async def apply_retention(node: Node) -> None:
    for rule in node.settings.retention:
        for field in await node.store.fields():
            if rule.field in (None, field):
                await _apply(node, field, rule)


async def _apply(node: Node, field: str, rule: RetentionRule) -> None:
    db, wanted = node.store.read(field), CompactFilter(max_age_epochs=0, types=rule.types, status=rule.status)
    payload = CompactPayload(strategy=rule.strategy, filter=wanted, reason=f"Older than {rule.older_than_days:g} days")
    job = Job(_KEEPER, payload, before=time.time() - rule.older_than_days * 86400)
    entries = await shelf.matching(db, wanted, MAX_EPOCH, job.before)
    for session_id in [None] if rule.strategy == "purge" else {entry.label.session_id for entry in entries}:
        session = await sessions.get(db, session_id) if session_id else None
        job = replace(job, actor=replace(_KEEPER, session=session))
        plan = await job.plan(node, db, MAX_EPOCH)
        if plan.summaries or job.shelved_unquoted(await job.matching(db, MAX_EPOCH)):
            await node.store.write(field, partial(job.carry_out, plan=plan))
            if rule.strategy == "purge":
                await node.store.database.scrub()
