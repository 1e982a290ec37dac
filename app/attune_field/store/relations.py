"""Relations between units, found from their targets. A unit's own are in its body."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import and_, bindparam, select

from attune_field.labels import Label
from attune_field.store.reader import Reader, in_field, in_lots
from attune_field.store.tables import relations, units
from attune_field.store.transaction import Transaction
from attune_protocol.units import MemoryUnit, RelationType, UnitStatus


class Inbound(NamedTuple):
    """A relation, with what is known of the unit that holds it."""

    target_id: str
    type: RelationType
    source_id: str
    status: UnitStatus
    label: Label


_TO = (
    select(relations.c.target_id, relations.c.relation, units.c.id, units.c.status)
    .add_columns(*(units.c[name] for name in Label._fields))
    .join(units, and_(units.c.field == relations.c.field, units.c.id == relations.c.source_id))
    .where(in_field(relations), relations.c.target_id.in_(bindparam("ids", expanding=True)))
    .order_by(units.c.position)
)


def add(tx: Transaction, unit: MemoryUnit, known: Collection[str]) -> None:
    """Only those to units that the author could see."""
    for target_id, relation in {(each.target_id, each.type) for each in unit.relations if each.target_id in known}:
        tx.append(relations, target_id=target_id, source_id=unit.id, relation=relation)


async def to(db: Reader, unit_ids: Collection[str], types: Collection[RelationType] | None = None) -> list[Inbound]:
    return [
        Inbound(
            row["target_id"], row["relation"], row["id"], row["status"], Label(*(row[name] for name in Label._fields))
        )
        for ids in in_lots(unit_ids)
        for row in await db.all(_TO, ids=ids)
        if types is None or row["relation"] in types
    ]
