"""Conflicts, each read with the labels of its two units."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import RowMapping, and_, bindparam, or_, select, update

from attune_field.labels import Label
from attune_field.store.reader import Reader, in_field, in_lots
from attune_field.store.tables import conflicts, units
from attune_field.store.transaction import Transaction
from attune_field.store.units import in_sessions
from attune_protocol.conflicts import UNRESOLVED, Conflict, ConflictStatus


@dataclass(frozen=True)
class StoredConflict:
    conflict: Conflict
    position: int
    labels: tuple[Label, Label]


_A, _B = units.alias("a"), units.alias("b")
_ALL = (
    select(conflicts, *(side.c[name].label(f"{side.name}_{name}") for side in (_A, _B) for name in Label._fields))
    .join(_A, and_(_A.c.field == conflicts.c.field, _A.c.id == conflicts.c.unit_a))
    .join(_B, and_(_B.c.field == conflicts.c.field, _B.c.id == conflicts.c.unit_b))
    .where(in_field(conflicts))
    .order_by(conflicts.c.position)
)
_IDS = bindparam("ids", expanding=True, type_=conflicts.c.id.type)
_BY_IDS = _ALL.where(conflicts.c.id.in_(_IDS))
_OVER = _ALL.where(or_(conflicts.c.unit_a.in_(_IDS), conflicts.c.unit_b.in_(_IDS)))
_PAIR = select(conflicts.c.id).where(
    in_field(conflicts), conflicts.c.unit_a == bindparam("a"), conflicts.c.unit_b == bindparam("b")
)


def add(tx: Transaction, conflict: Conflict, position: int) -> None:
    tx.append(conflicts, position=position, **_row(conflict))


async def save(tx: Transaction, conflict: Conflict) -> None:
    await tx.change(update(conflicts).where(in_field(conflicts), conflicts.c.id == conflict.id).values(_row(conflict)))


async def exists(db: Reader, earlier_id: str, later_id: str) -> bool:
    return await db.first(_PAIR, a=earlier_id, b=later_id) is not None


async def by_ids(db: Reader, ids: Collection[str]) -> dict[str, StoredConflict]:
    return {row["id"]: _stored(row) for lot in in_lots(ids) for row in await db.all(_BY_IDS, ids=lot)}


async def over(db: Reader, unit_ids: Collection[str]) -> list[StoredConflict]:
    """The conflicts that any of these units is or was in."""
    return list({row["id"]: _stored(row) for lot in in_lots(unit_ids) for row in await db.all(_OVER, ids=lot)}.values())


async def open_over(db: Reader, unit_ids: Collection[str]) -> list[StoredConflict]:
    return [each for each in await over(db, unit_ids) if each.conflict.status in UNRESOLVED]


async def page(
    db: Reader,
    after: int,
    limit: int | None,
    sessions: Sequence[str | None] | None,
    statuses: Collection[ConflictStatus] = (),
) -> list[StoredConflict]:
    statement = _ALL.where(conflicts.c.position > after, in_sessions(_B.c.session_id, sessions)).limit(limit)
    if statuses:
        statement = statement.where(conflicts.c.status.in_(statuses))
    return [_stored(row) for row in await db.all(statement)]


def _stored(row: RowMapping) -> StoredConflict:
    a, b = (Label(*(row[f"{side}_{name}"] for name in Label._fields)) for side in "ab")
    return StoredConflict(Conflict.model_validate(dict(row)), row["position"], (a, b))


def _row(conflict: Conflict) -> dict[str, Any]:
    return dict(conflict) | {"resolution": conflict.resolution.model_dump() if conflict.resolution else None}
