"""The cursor of a list is a position that no two rows share."""

from collections.abc import Sequence
from typing import Protocol

from attune_protocol.errors import InvalidCursor


class Logged(Protocol):
    @property
    def position(self) -> int: ...


def cursor_after(rows: Sequence[Logged], limit: int) -> str | None:
    """For a page of the first `limit` of these rows."""
    return str(rows[limit - 1].position) if len(rows) > limit else None


def position_in(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 16):
        raise InvalidCursor("cursor: not a next_cursor of this list")
    return int(cursor or 0)
