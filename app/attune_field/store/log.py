"""The append-only log. Each event's hash covers the one before, so a hash names a whole history."""

import hashlib
import json
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import bindparam, select

from attune_field.store.reader import Reader, in_field
from attune_field.store.tables import events


@dataclass(frozen=True)
class Event:
    position: int
    epoch: int
    kind: str
    agent_id: str | None
    session_id: str | None
    unit_id: str | None
    conflict_id: str | None
    facts: dict[str, Any]
    at: float
    hash: str


def chain(previous_hash: str, entry: dict[str, Any]) -> str:
    return hashlib.sha256((previous_hash + json.dumps(entry, sort_keys=True)).encode()).hexdigest()


_AFTER = (
    select(*(events.c[column.name] for column in fields(Event)))
    .where(in_field(events), events.c.position > bindparam("after"))
    .order_by(events.c.position)
    .limit(bindparam("limit"))
)


async def after(db: Reader, position: int, limit: int) -> list[Event]:
    return [Event(**row) for row in await db.all(_AFTER, after=position, limit=limit)]


async def at(db: Reader, position: int) -> Event | None:
    return next((event for event in await after(db, position - 1, 1) if event.position == position), None)
