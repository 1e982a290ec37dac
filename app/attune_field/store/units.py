"""Units and their vectors."""

import hashlib
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, FromClause, RowMapping, bindparam, exists, func, or_, select, true, update

from attune_field.cipher import Undecryptable
from attune_field.labels import KeptAs, Label
from attune_field.store import secrecy
from attune_field.store.database import Database
from attune_field.store.reader import Reader, in_field, in_lots
from attune_field.store.secrecy import Cover
from attune_field.store.tables import fields, units
from attune_field.store.transaction import Transaction
from attune_protocol.units import MemoryUnit, UnitStatus

logger = logging.getLogger(__name__)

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
    kept_as: KeptAs | None = None

    @property
    def label(self) -> Label:
        return Label.of(self.unit, self.kept_as)


_THERE = in_field(units) & (units.c.status != PURGED)
_PLAIN = select(
    *units.c["id", "position", "classification", "kept_as", "status", "archived", "body", "embedder"]
).where(_THERE)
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
    cover = _cover(tx, unit)
    tx.written[unit.id] = stored
    tx.append(
        units,
        id=unit.id,
        position=stored.position,
        **stored.label._asdict(),
        status=unit.status,
        body=cover.hide("body", unit.model_dump_json()),
        salt=cover.hide("salt", salt),
        epoch=unit.epoch,
        at=unit.source.timestamp.timestamp(),
        archived=False,
        derived=derived,
        embedder=stored.embedder,
        vectors=cover.hide_vectors(stored.vectors),
    )


async def by_ids(db: Reader, ids: Collection[str], *, vectors: bool = False) -> dict[str, StoredUnit]:
    rows = [row for lot in in_lots(ids) for row in await db.all(_WITH_VECTORS if vectors else _BY_IDS, ids=lot)]
    return {stored.unit.id: stored for stored in await _stored(db, rows)}


async def readable(db: Reader, ids: Collection[str]) -> dict[str, StoredUnit]:
    """With their vectors. One that was altered in the database must not take its whole field out of service."""
    try:
        return await by_ids(db, ids, vectors=True)
    except Undecryptable as error:
        if len(ids) == 1:
            logger.error("A unit is left out of the index: %s", error.message)
            return {}
    return {unit_id: stored for each in ids for unit_id, stored in (await readable(db, [each])).items()}


async def page(
    db: Reader, after: int, limit: int, sessions: Sequence[str | None] | None, **equal: str | None
) -> list[StoredUnit]:
    matches = [units.c[column] == value for column, value in equal.items() if value is not None]
    statement = _PLAIN.where(units.c.position > after, in_view(units, sessions), *matches)
    return await _stored(db, await db.all(statement.order_by(units.c.position).limit(limit)))


async def newest(db: Reader, before: int, limit: int, equal: Mapping[str, str | None]) -> list[StoredUnit]:
    """From the end, if `before` is 0."""
    matches = [units.c[column] == value for column, value in equal.items()]
    statement = _PLAIN.where(units.c.position < before if before else true(), *matches)
    return await _stored(db, await db.all(statement.order_by(units.c.position.desc()).limit(limit)))


async def count(db: Reader) -> int:
    return await db.number(select(func.count()).where(in_field(units)))


async def count_by_label(db: Reader, sessions: Sequence[str | None] | None) -> dict[Label, int]:
    columns = [units.c[name] for name in Label._fields]
    statement = select(*columns, func.count().label("count")).group_by(*columns)
    rows = await db.all(statement.where(_THERE, in_view(units, sessions)))
    return {Label.of_row(row): row["count"] for row in rows}


async def set_status(tx: Transaction, unit_id: str, status: UnitStatus) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, status=status)


async def set_retraction_reason(tx: Transaction, unit: MemoryUnit, reason: str) -> None:
    await tx.change(_CHANGE, unit_id=unit.id, reason=_cover(tx, unit).hide("reason", reason))


async def set_body(tx: Transaction, unit: MemoryUnit) -> None:
    await tx.change(_CHANGE, unit_id=unit.id, body=_cover(tx, unit).hide("body", unit.model_dump_json()))


async def set_vectors(tx: Transaction, unit: MemoryUnit, embedder: str, vectors: bytes) -> None:
    await tx.change(_CHANGE, unit_id=unit.id, embedder=embedder, vectors=_cover(tx, unit).hide_vectors(vectors))


async def set_kept_as(tx: Transaction, unit_id: str, kept_as: KeptAs) -> None:
    await tx.change(_CHANGE, unit_id=unit_id, kept_as=kept_as)


async def set_class(tx: Transaction, stored: StoredUnit, salt: str) -> None:
    """Write the unit and its vectors again, under the class that it has now."""
    unit = stored.unit
    await tx.change(
        _CHANGE, unit_id=unit.id, classification=unit.classification, salt=_cover(tx, unit).hide("salt", salt)
    )
    await set_body(tx, unit)
    await set_vectors(tx, unit, stored.embedder, stored.vectors)


async def unembedded(db: Reader, model: str, after: int, limit: int) -> list[StoredUnit]:
    statement = _PLAIN.where(_OTHER_EMBEDDER, units.c.position > after).order_by(units.c.position).limit(limit)
    return await _stored(db, await db.all(statement, model=model))


async def fields_unembedded(database: Database, model: str) -> list[str]:
    """Those with any unit that lacks this model's vectors."""
    theirs = (units.c.field == fields.c.field) & (units.c.status != PURGED)
    lacking = (exists().where(theirs, other) for other in (units.c.embedder < model, units.c.embedder > model))
    return list((await database.query(select(fields.c.field).where(or_(*lacking)))).scalars())


async def count_unembedded(db: Reader, model: str | None) -> int:
    """With no model loaded, the units that have no vectors at all."""
    if model is None:
        return await db.number(select(func.count()).where(_THERE, units.c.embedder == NO_EMBEDDER))
    return await db.number(select(func.count()).where(_THERE, _OTHER_EMBEDDER), model=model)


def in_view(table: FromClause, sessions: Sequence[str | None] | None) -> ColumnElement[bool]:
    if sessions is None:
        return true()
    return or_(table.c.kept_as == "shared", *(table.c.session_id == session for session in sessions))


def _cover(db: Reader, unit: MemoryUnit) -> Cover:
    return Cover.of(db, unit.id, unit.classification)


async def _stored(db: Reader, rows: Sequence[RowMapping]) -> list[StoredUnit]:
    await secrecy.prepare(db, *(row["classification"] for row in rows))
    found = []
    for row in rows:
        cover = Cover.of(db, row["id"], row["classification"])
        unit = MemoryUnit.model_validate_json(cover.show("body", row["body"]))
        unit.status, unit.archived = row["status"], row["archived"]
        vectors = cover.show_vectors(row.get("vectors", b""))
        found.append(StoredUnit(unit, row["position"], row["embedder"], vectors, row["kept_as"]))
    return found
