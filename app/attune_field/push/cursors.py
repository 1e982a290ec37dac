"""A cursor names one event of one log: its position, and enough of its hash to tell that log from any other."""

import re

from attune_field.store import log
from attune_field.store.log import Event
from attune_field.store.reader import Reader
from attune_protocol.errors import InvalidCursor

_SHAPE = re.compile(r"([0-9]{1,15})-[0-9a-f]{12}")


def cursor_of(event: Event) -> str:
    return f"{event.position}-{event.hash[:12]}"


async def event_at(db: Reader, cursor: str) -> Event:
    if not (shape := _SHAPE.fullmatch(cursor)):
        raise InvalidCursor("cursor: not one that a stream gave out")
    event = await log.at(db, int(shape[1]))
    if event is None or cursor_of(event) != cursor:
        raise InvalidCursor("cursor: from another field or database, or from after the backup that was restored")
    return event
