"""Units and their vectors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, RowMapping, bindparam, func, or_, select, true, update

from attune_field.labels import Label
from attune_field.store.reader import Reader, in_field, in_lots
from attune_field.store.tables import units
from attune_field.store.transaction import Transaction
from attune_protocol.units import MemoryUnit, UnitStatus

NO_EMBEDDER = ""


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


_PLAIN = select(units.c.position, units.c.status, units.c.body, units.c.embedder).where(in_field(units))
_BY_IDS = _PLAIN.where(units.c.id.in_(bindparam("ids", expanding=True)))
_WITH_VECTORS = _BY_IDS.add_columns(units.c.vectors)
_CHANGE = update(units).where(in_field(units), units.c.id == bindparam("unit_id"))
# Two ranges, because neither database serves `!=` from an index.
_OTHER_EMBEDDER = or_(units.c.embedder < bindparam("model"), units.c.embedder > bindparam("model"))


def add(tx: Transaction, stored: StoredUnit) -> None:
    unit = stored.unit
    tx.written[unit.id] = stored
    tx.append(
        units,
        id=unit.id,
        position=stored.position,
        **stored.label._asdict(),
        status=unit.status,
        body=unit.model_dump_json(),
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
    rows = await db.all(statement.where(in_field(units), in_sessions(units.c.session_id, sessions)))
    return {Label(*(row[name] for name in Label._fields)): row["count"] for row in rows}


async def set_status(tx: Transaction, unit_id: str, status: UnitStatus) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, status=status)


async def set_retraction_reason(tx: Transaction, unit_id: str, reason: str) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, retraction_reason=reason)


async def set_vectors(tx: Transaction, unit_id: str, embedder: str, vectors: bytes) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, embedder=embedder, vectors=vectors)


async def unembedded(db: Reader, model: str, after: int, limit: int) -> list[StoredUnit]:
    statement = _PLAIN.where(_OTHER_EMBEDDER, units.c.position > after).order_by(units.c.position).limit(limit)
    return [_stored(row) for row in await db.all(statement, model=model)]


async def count_unembedded(db: Reader, model: str | None) -> int:
    """With no model loaded, the units that have no vectors at all."""
    if model is None:
        return await db.number(select(func.count()).where(in_field(units), units.c.embedder == NO_EMBEDDER))
    return await db.number(select(func.count()).where(in_field(units), _OTHER_EMBEDDER), model=model)


def in_sessions(column: ColumnElement[str], sessions: Sequence[str | None] | None) -> ColumnElement[bool]:
    return true() if sessions is None else or_(*(column == session for session in sessions))


def _stored(row: RowMapping) -> StoredUnit:
    unit = MemoryUnit.model_validate_json(row["body"])
    unit.status = row["status"]
    return StoredUnit(unit, row["position"], row["embedder"], row.get("vectors", b""))
