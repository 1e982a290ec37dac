"""RECORD: validate, embed while holding no connection, then write the unit and its effects in one transaction."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from attune_field.operations import statuses
from attune_field.operations.access import Actor, Caller
from attune_field.operations.call import Call
from attune_field.security.screening import check_limit
from attune_field.security.tokens import new_id
from attune_field.store import receipts, units
from attune_field.store.transaction import Transaction
from attune_field.store.units import NO_EMBEDDER, StoredUnit
from attune_protocol.authority import Authority
from attune_protocol.errors import (
    AttuneError,
    ErrorBody,
    Forbidden,
    InvalidTransition,
    SessionNotFound,
    TryLater,
    UnitNotFound,
)
from attune_protocol.record import Batch, BatchAnswer, RecordAnswer, RecordPayload, RecordWarning
from attune_protocol.units import RETIRED, MemoryUnit, Source
from attune_protocol.validation import parse

_NOT_EMBEDDED = RecordWarning(
    code="ENRICHMENT_FAILED", message="The unit could not be embedded. It is found by keyword until a retry succeeds."
)


@dataclass(frozen=True)
class _Embedded:
    embedder: str = NO_EMBEDDER
    vectors: bytes = b""


@dataclass(frozen=True)
class _Effects:
    """What a unit's relations will do to their targets."""

    superseded: dict[str, MemoryUnit]
    contradicted: dict[str, tuple[MemoryUnit, str | None]]
    warnings: list[RecordWarning]


async def record(call: Call, payload: RecordPayload) -> RecordAnswer:
    _check_limits(call, payload)
    (embedded,) = await _embed(call.caller, [(call, payload)])
    return await _write(call, payload, embedded)


async def record_batch(caller: Caller, batch: Batch) -> BatchAnswer:
    check_limit("messages", len(batch.messages), caller.node.settings.max_batch)
    results: dict[int, RecordAnswer | ErrorBody] = {}
    valid: dict[int, tuple[Call, RecordPayload]] = {}
    for place, message in enumerate(batch.messages):
        try:
            valid[place] = _open(caller, message)
        except AttuneError as refusal:
            results[place] = refusal.body("RECORD")
        await asyncio.sleep(0)  # Other requests get their turn.

    embedded = await _embed(caller, list(valid.values()))
    writes = (_write(*opened, vectors) for opened, vectors in zip(valid.values(), embedded, strict=True))
    for place, outcome in zip(valid, await asyncio.gather(*writes, return_exceptions=True), strict=True):
        if isinstance(outcome, RecordAnswer):
            results[place] = outcome
        elif isinstance(outcome, AttuneError) and not isinstance(outcome, TryLater):
            results[place] = outcome.body("RECORD")
        else:
            raise outcome  # No fault of the message's. The whole batch can safely be sent again.
    return BatchAnswer(results=[results[place] for place in sorted(results)])


def _open(caller: Caller, message: Any) -> tuple[Call, RecordPayload]:
    call = Call.open(caller, "RECORD", message)
    payload = parse(RecordPayload, call.envelope.payload)
    _check_limits(call, payload)
    return call, payload


def _check_limits(call: Call, payload: RecordPayload) -> None:
    check_limit("relations", len(payload.relations), call.node.settings.max_relations)


async def _embed(caller: Caller, messages: list[tuple[Call, RecordPayload]]) -> list[_Embedded]:
    """The model is spared the messages that will be refused, or answered from their receipts."""
    senders = {call.sender: call for call, _ in messages}
    allowed = {sender for sender, call in senders.items() if await _may_record(call)}
    answered = await receipts.known(caller.db, [call.key for call, _ in messages])
    new = {
        place: payload
        for place, (call, payload) in enumerate(messages)
        if call.sender in allowed and call.key not in answered
    }
    embedded = [_Embedded()] * len(messages)
    if embedding := caller.node.embedding:
        for place, vectors in zip(new, await embedding.of_units(list(new.values())) or (), strict=False):
            embedded[place] = _Embedded(embedding.name, vectors)
    return embedded


async def _may_record(call: Call) -> bool:
    with suppress(Forbidden, SessionNotFound):
        return bool(await call.actor(call.caller.db, Authority.STANDARD))
    return False


async def _write(call: Call, payload: RecordPayload, embedded: _Embedded) -> RecordAnswer:
    async def work(tx: Transaction) -> RecordAnswer:
        actor = await call.actor(tx, Authority.STANDARD)
        if payload.type == "human_directive":
            actor.require(Authority.HUMAN, "recording a human directive")
        effects = await _plan(tx, actor, payload)

        unit = _new_unit(actor, payload, tx.tick(call.envelope.epoch))
        recorded = tx.log("memory.recorded", agent_id=actor.id, session_id=actor.session_id, unit_id=unit.id)
        units.add(tx, StoredUnit(unit, recorded.position, embedded.embedder, embedded.vectors))
        for target in effects.superseded.values():
            await statuses.retire(tx, actor, target, "superseded", by=unit.id)
        opened = [
            await statuses.open_conflict(tx, target, unit, description or _describe(target, unit))
            for target, description in effects.contradicted.values()
        ]
        return RecordAnswer(
            memory_unit_id=unit.id,
            epoch=unit.epoch,
            conflicts_detected=[conflict.id for conflict in opened],
            warnings=effects.warnings + ([] if embedded.vectors else [_NOT_EMBEDDED]),
        )

    return await call.write(RecordAnswer, work)


async def _plan(tx: Transaction, actor: Actor, payload: RecordPayload) -> _Effects:
    """Check every relation before anything is written."""
    found = await units.by_ids(tx, {relation.target_id for relation in payload.relations})
    targets = {unit_id: stored.unit for unit_id, stored in found.items() if actor.viewer.sees(stored.label)}
    effects = _Effects({}, {}, [])
    for place, relation in enumerate(payload.relations):
        target, key = targets.get(relation.target_id), f"relations.{place}.target_id"
        binding = relation.type in ("contradicts", "supersedes")
        if target is None:
            unknown = UnitNotFound(f"{key}: there is no unit {relation.target_id!r}")
            if binding:
                raise unknown
            effects.warnings.append(RecordWarning(code=unknown.code, message=unknown.message))
        elif binding and target.status in RETIRED:
            message = f"{key}: {target.id} is already {target.status}, and stays so"
            effects.warnings.append(RecordWarning(code=InvalidTransition.code, message=message))
        elif relation.type == "supersedes":
            await statuses.check_may_retire(tx, actor, target)
            effects.superseded[target.id] = target
        elif relation.type == "contradicts":
            effects.contradicted.setdefault(target.id, (target, relation.description))
    # A correction that replaces its target leaves nothing to dispute.
    for unit_id in effects.superseded:
        effects.contradicted.pop(unit_id, None)
    return effects


def _describe(target: MemoryUnit, unit: MemoryUnit) -> str:
    return f"{unit.source.agent_id} contradicts {target.source.agent_id}'s {target.type.replace('_', ' ')}."


def _new_unit(actor: Actor, payload: RecordPayload, epoch: int) -> MemoryUnit:
    return MemoryUnit(
        id=new_id("mem"),
        mode="committed" if payload.committed else "draft",
        type=payload.type,
        content=payload.content,
        intent=payload.intent,
        confidence=payload.confidence,
        source=Source(
            agent_id=actor.id, agent_role=actor.agent.role, session_id=actor.session_id, timestamp=datetime.now(UTC)
        ),
        relations=payload.relations,
        status="active" if payload.committed else "draft",
        epoch=epoch,
        occurred_at=payload.occurred_at,
        classification=payload.classification,
    )
