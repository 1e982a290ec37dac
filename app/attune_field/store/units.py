"""Units and their vectors."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, RowMapping, bindparam, func, or_, select, true, update

from attune_field.labels import Label
from attune_field.store.reader import Reader, in_field, in_lots
from attune_field.store.tables import units
from attune_field.store.transaction import Transaction
from attune_protocol.units import MemoryUnit, UnitStatus

NO_EMBEDDER = ""
PURGED = "purged"
"""The status of a tombstone, which no read of units gives."""


@dataclass(frozen=True)
class StoredUnit:
    unit: MemoryUnit
    position: int
    embedder: str
    """The model that made the vectors. Those of two models are never compared."""
    vectors: bytes = b""
    """Read only where they were asked for."""

    @property
    def label(self) -> Label:
        return Label.of(self.unit)


_THERE = in_field(units) & (units.c.status != PURGED)
_PLAIN = select(units.c.position, units.c.status, units.c.archived, units.c.body, units.c.embedder).where(_THERE)
_BY_IDS = _PLAIN.where(units.c.id.in_(bindparam("ids", expanding=True)))
_WITH_VECTORS = _BY_IDS.add_columns(units.c.vectors)
_CHANGE = update(units).where(_THERE, units.c.id == bindparam("unit_id"))
# Two ranges, because neither database serves `!=` from an index.
_OTHER_EMBEDDER = or_(units.c.embedder < bindparam("model"), units.c.embedder > bindparam("model"))


def seal(unit: MemoryUnit, salt: str) -> str:
    """For the log, which can then show that the unit is unchanged. A purge erases the salt, so it betrays nothing."""
    # A purge may erase what a relation says of its target.
    lasting = unit.model_dump(
        mode="json", exclude={"status": True, "archived": True, "relations": {"__all__": {"description"}}}
    )
    return hashlib.sha256(json.dumps([salt, lasting], sort_keys=True).encode()).hexdigest()[:32]


def add(tx: Transaction, stored: StoredUnit, salt: str, *, derived: bool = False) -> None:
    unit = stored.unit
    tx.written[unit.id] = stored
    tx.append(
        units,
        id=unit.id,
        position=stored.position,
        **stored.label._asdict(),
        status=unit.status,
        body=unit.model_dump_json(),
        salt=salt,
        epoch=unit.epoch,
        at=unit.source.timestamp.timestamp(),
        archived=False,
        derived=derived,
        embedder=stored.embedder,
        vectors=stored.vectors,
    )


async def by_ids(db: Reader, ids: Collection[str], *, vectors: bool = False) -> dict[str, StoredUnit]:
    rows = [row for lot in in_lots(ids) for row in await db.all(_WITH_VECTORS if vectors else _BY_IDS, ids=lot)]
    return {stored.unit.id: stored for stored in map(_stored, rows)}


async def page(
    db: Reader, after: int, limit: int, sessions: Sequence[str | None] | None, **equal: str | None
) -> list[StoredUnit]:
    matches = [units.c[column] == value for column, value in equal.items() if value is not None]
    statement = _PLAIN.where(units.c.position > after, in_sessions(units.c.session_id, sessions), *matches)
    return [_stored(row) for row in await db.all(statement.order_by(units.c.position).limit(limit))]


async def count_by_label(db: Reader, sessions: Sequence[str | None] | None) -> dict[Label, int]:
    columns = [units.c[name] for name in Label._fields]
    statement = select(*columns, func.count().label("count")).group_by(*columns)
    rows = await db.all(statement.where(_THERE, in_sessions(units.c.session_id, sessions)))
    return {Label(*(row[name] for name in Label._fields)): row["count"] for row in rows}


async def set_status(tx: Transaction, unit_id: str, status: UnitStatus) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, status=status)


async def set_retraction_reason(tx: Transaction, unit_id: str, reason: str) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, reason=reason)


async def set_body(tx: Transaction, unit: MemoryUnit) -> None:
    await tx.change(_CHANGE, unit_id=unit.id, body=unit.model_dump_json())


async def set_vectors(tx: Transaction, unit_id: str, embedder: str, vectors: bytes) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, embedder=embedder, vectors=vectors)


async def unembedded(db: Reader, model: str, after: int, limit: int) -> list[StoredUnit]:
    statement = _PLAIN.where(_OTHER_EMBEDDER, units.c.position > after).order_by(units.c.position).limit(limit)
    return [_stored(row) for row in await db.all(statement, model=model)]


async def count_unembedded(db: Reader, model: str | None) -> int:
    """With no model loaded, the units that have no vectors at all."""
    if model is None:
        return await db.number(select(func.count()).where(_THERE, units.c.embedder == NO_EMBEDDER))
    return await db.number(select(func.count()).where(_THERE, _OTHER_EMBEDDER), model=model)


def in_sessions(column: ColumnElement[str], sessions: Sequence[str | None] | None) -> ColumnElement[bool]:
    return true() if sessions is None else or_(*(column == session for session in sessions))


def _stored(row: RowMapping) -> StoredUnit:
    unit = MemoryUnit.model_validate_json(row["body"])
    unit.status, unit.archived = row["status"], row["archived"]
    return StoredUnit(unit, row["position"], row["embedder"], row.get("vectors", b""))
