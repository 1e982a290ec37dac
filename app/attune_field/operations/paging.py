"""The cursor of a list is a position that no two rows share."""

from attune_protocol.errors import InvalidCursor


def position_in(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 16):
        raise InvalidCursor("cursor: not a next_cursor of this list")
    return int(cursor or 0)
