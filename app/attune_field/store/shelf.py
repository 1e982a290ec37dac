"""Units in bulk, without their text: finding those to compact, and putting them away."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from sqlalchemy import RowMapping, bindparam, func, select, update

from attune_field.labels import Label
from attune_field.store import secrecy
from attune_field.store.reader import Reader, in_field, in_lots
from attune_field.store.secrecy import Cover
from attune_field.store.tables import units
from attune_field.store.transaction import Transaction
from attune_field.store.units import NO_EMBEDDER, PURGED
from attune_protocol.compaction import CompactFilter
from attune_protocol.units import UnitStatus


class Stub(NamedTuple):
    """A unit without its text."""

    id: str
    label: Label
    status: UnitStatus
    embedded: bool
    archived: bool


_THESE = in_field(units) & units.c.id.in_(bindparam("ids", expanding=True))
_REASONS = select(*units.c["id", "reason", "status", "classification"])
_STUBS = select(
    units.c.id, units.c.status, units.c.embedder, units.c.archived, *(units.c[name] for name in Label._fields)
)


async def matching(db: Reader, wanted: CompactFilter, epoch: int, before: float | None = None) -> list[Stub]:
    """All but the filter's statuses, which depend on the reader. `before` is a time."""
    conditions: list[Any] = [in_field(units), units.c.status != PURGED]
    conditions += [units.c.epoch < epoch - wanted.max_age_epochs] if wanted.max_age_epochs is not None else []
    conditions += [units.c.at < before] if before else []
    conditions += [units.c.session_id == wanted.session_id] if wanted.session_id else []
    conditions += [units.c.author == wanted.agent_id] if wanted.agent_id else []
    conditions += [units.c.type.in_(wanted.types)] if wanted.types else []
    conditions += [units.c.id.in_(wanted.unit_ids)] if wanted.unit_ids else []
    return [
        Stub(row["id"], Label.of_row(row), row["status"], bool(row["embedder"]), row["archived"])
        for row in await db.all(_STUBS.where(*conditions).order_by(units.c.position))
    ]


async def set_archived(tx: Transaction, unit_ids: Collection[str], archived: bool) -> None:
    for lot in in_lots(unit_ids):
        await tx.change(update(units).where(_THESE).values(archived=archived), ids=lot)


async def erase(tx: Transaction, unit_ids: Collection[str], reason: str | None) -> int:
    """Leave tombstones. Returns how many bytes of text and vectors went."""
    size = select(func.sum(func.length(units.c.body) + func.length(units.c.vectors)).label("bytes")).where(_THESE)
    blank = {"status": PURGED, "body": "", "salt": "", "vectors": b"", "embedder": NO_EMBEDDER, "reason": reason}
    erased = 0
    for lot in in_lots(unit_ids):
        erased += await tx.number(size, ids=lot)
        await tx.change(update(units).where(_THESE).values(blank), ids=lot)
    return erased


async def reasons(db: Reader, unit_ids: Collection[str]) -> dict[str, str | None]:
    """Why each was retracted or purged."""
    rows = [row for lot in in_lots(unit_ids) for row in await db.all(_REASONS.where(_THESE), ids=lot)]
    return {row["id"]: (await _cover(db, row)).show("reason", row["reason"]) for row in rows}


async def derived(db: Reader, unit_ids: Collection[str]) -> list[str]:
    """Those of them that COMPACT wrote."""
    statement = select(units.c.id).where(_THESE, units.c.derived)
    return [row["id"] for lot in in_lots(unit_ids) for row in await db.all(statement, ids=lot)]


async def rewrite_reasons(tx: Transaction, rewritten: Callable[[str], str]) -> None:
    for row in await tx.all(_REASONS.where(in_field(units), units.c.status == "retracted")):
        cover = await _cover(tx, row)
        if (reason := cover.show("reason", row["reason"])) and rewritten(reason) != reason:
            hidden = cover.hide("reason", rewritten(reason))
            await tx.change(update(units).where(_THESE).values(reason=hidden), ids=[row["id"]])


async def _cover(db: Reader, row: RowMapping) -> Cover:
    """The reason for a purge is that of the whole call, and no part of the unit."""
    classes = [] if row["status"] == PURGED else [row["classification"]]
    await secrecy.prepare(db, *classes)
    return Cover.of(db, row["id"], *classes)
