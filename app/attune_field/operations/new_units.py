"""How a unit comes to be, whether by RECORD, MERGE, COMPACT or the memory."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from attune_field.labels import KeptAs
from attune_field.node import Node
from attune_field.operations import audit
from attune_field.operations.access import Actor
from attune_field.security.tokens import new_id
from attune_field.store import relations, units
from attune_field.store.transaction import Transaction
from attune_field.store.units import NO_EMBEDDER, StoredUnit
from attune_protocol.record import RecordPayload
from attune_protocol.units import MemoryUnit, Source


@dataclass(frozen=True)
class Embedded:
    embedder: str = NO_EMBEDDER
    vectors: bytes = b""


async def embed(node: Node, payloads: Sequence[RecordPayload]) -> list[Embedded]:
    """Never fails: a unit without vectors is enriched later."""
    if (embedding := node.embedding) and (found := await embedding.of_units(payloads)):
        return [Embedded(embedding.name, vectors) for vectors in found]
    return [Embedded()] * len(payloads)


def new_unit(actor: Actor, payload: RecordPayload, epoch: int) -> MemoryUnit:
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


def put(
    tx: Transaction,
    actor: Actor,
    unit: MemoryUnit,
    embedded: Embedded,
    targets: Collection[str],
    *,
    derived: bool = False,
    kept_as: KeptAs | None = None,
) -> StoredUnit:
    """`targets` are those of its relations' targets that exist for its author."""
    source, salt = unit.source, secrets.token_hex(16)
    facts: dict[str, Any] = {
        "type": unit.type,
        "classification": unit.classification,
        "status": unit.status,
        "seal": units.seal(unit, salt),
    } | ({"kept_as": kept_as} if kept_as else {})
    recorded = tx.log(
        "memory.recorded", agent_id=source.agent_id, session_id=source.session_id, unit_id=unit.id, **facts
    )
    stored = StoredUnit(unit, recorded.position, embedded.embedder, embedded.vectors, kept_as)
    units.add(tx, stored, salt, derived=derived)
    relations.add(tx, unit, targets)
    audit.note(tx, actor, "write", [unit])
    return stored
