"""The tables as they stand, for holding against the log. Each fact is keyed by its kind and its subject."""

from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import select

from attune_field.cipher import Undecryptable
from attune_field.store import secrecy, tables, tasks
from attune_field.store.reader import Reader, in_field
from attune_field.store.secrecy import Cover
from attune_field.store.units import PURGED, seal
from attune_protocol.units import MemoryUnit

Facts = dict[tuple[Any, ...], dict[str, Any]]

_PAGE = 1000
_PLAIN = {
    "conflict": (tables.conflicts, ["id"], ["status", "unit_a", "unit_b", "votes"]),
    "agent": (tables.agents, ["id"], ["registered", "authority", "key_id"]),
    "key": (tables.keys, ["id"], ["authority", "revoked"]),
    "session": (tables.sessions, ["id"], ["status", "created_by", "open", "inherit", "role_visibility"]),
    "member": (tables.members, ["agent_id", "session_id"], []),
    "subscription": (tables.subscriptions, ["id"], ["agent_id", "session_id"]),
}


async def genesis(db: Reader) -> str:
    (row,) = await db.all(select(tables.fields.c.genesis).where(in_field(tables.fields)))
    return str(row["genesis"])


async def of_tables(db: Reader) -> Facts:
    found: Facts = {}
    for kind, (table, key, columns) in _PLAIN.items():
        for row in await db.all(select(table).where(in_field(table))):
            found[kind, *(row[name] for name in key)] = {name: row[name] for name in columns}
    for stored in await tasks.every(db):
        task = stored.task
        found["task", stored.session_id, task.id] = {
            "state": task.state,
            "assignee": task.assignee,
            "depends_on": task.depends_on,
        }
    async for row in _units(db):
        names = ("status", "archived", "session_id", "author", "type", "classification", "kept_as", "epoch")
        found["unit", row["id"]] = {name: row[name] for name in names} | {"seal": await _seal_of(db, row)}
    return found


async def _units(db: Reader) -> AsyncIterator[Any]:
    units, after = tables.units, -1
    statement = select(units).where(in_field(units)).order_by(units.c.position).limit(_PAGE)
    while rows := await db.all(statement.where(units.c.position > after)):
        for row in rows:
            yield row
        after = rows[-1]["position"]


async def _seal_of(db: Reader, row: Any) -> str | None:
    if row["status"] == PURGED and not (row["body"] or row["vectors"]):
        return None
    await secrecy.prepare(db, row["classification"])
    cover = Cover.of(db, row["id"], row["classification"])
    try:
        return seal(MemoryUnit.model_validate_json(cover.show("body", row["body"])), cover.show("salt", row["salt"]))
    except (ValueError, Undecryptable):
        return "unreadable"
