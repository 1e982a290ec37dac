"""Finding the entries that are items. Only the latest value of each has a namespace, so history slows no read."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, select, update

from attune_field.store.entries import JOINED
from attune_field.store.reader import Reader, in_field
from attune_field.store.tables import entries, units
from attune_field.store.transaction import Transaction


def packed(labels: Sequence[str]) -> bytes:
    """No label holds a NUL, so these sort as their labels do. Text would sort by the database's collation."""
    return b"".join(label.encode() + b"\0" for label in labels)


async def at(db: Reader, author: str, namespace: Sequence[str], key_hash: str) -> list[str]:
    """One at most."""
    there = entries.c.namespace == packed(namespace), entries.c.key_hash == key_hash
    return [row["id"] for row in await db.all(_of(entries.c.id, author).where(*there))]


async def under(db: Reader, author: str, prefix: Sequence[str], offset: int = 0, limit: int | None = None) -> list[str]:
    """The last that was put comes first."""
    statement = _of(entries.c.id, author).where(_begins(prefix)).order_by(units.c.position.desc())
    return [row["id"] for row in await db.all(statement.offset(offset).limit(limit))]


async def namespaces(
    db: Reader, author: str, prefix: Sequence[str], after: Sequence[str] | None, limit: int
) -> list[list[str]]:
    statement = _of(entries.c.namespace, author).where(_begins(prefix)).distinct()
    if after is not None:
        statement = statement.where(entries.c.namespace > packed(after))
    rows = await db.all(statement.order_by(entries.c.namespace).limit(limit))
    return [row["namespace"].decode().split("\0")[:-1] for row in rows]


async def displace(tx: Transaction, unit_id: str) -> None:
    await tx.change(update(entries).where(in_field(entries), entries.c.id == unit_id).values(namespace=None))


def _of(column: ColumnElement[Any], author: str) -> Select[Any]:
    """Whatever their units' status: another agent may retire one, and must not take the value from its owner."""
    theirs = in_field(entries), entries.c.author == author
    return select(column).select_from(JOINED).where(*theirs)


def _begins(prefix: Sequence[str]) -> ColumnElement[bool]:
    start = packed(prefix)
    return (entries.c.namespace >= start) & (entries.c.namespace < start + b"\xff")  # No UTF-8 holds that byte.
