"""Dates as people write them. One that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from attune_field.cli.notes.options import DateOrder

_NUMERIC = re.compile(r"(\d{1,4})[./-] ?(\d{1,2})[./-] ?(\d{1,4})(?!\d),?(.*)")
_SINCE_1970 = re.compile(r"\d{10}(\.\d+)?|\d{13}")
# dateutil reads GMT+1 as POSIX does, which is an hour behind.
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC) ?(?=[+-]\d)")
# What the text leaves out is taken from these, and so shows as a difference.
_FILLERS = (datetime(2004, 1, 1, tzinfo=UTC), datetime(2008, 3, 2, tzinfo=UTC))


class _Doubt(ValueError):
    pass


def moment(text: str, order: DateOrder | None) -> datetime:
    """Raises ValueError. No offset means UTC."""
    text = " ".join(text.split())
    try:
        found = _read(text, order)
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).astimezone(UTC)
    except _Doubt as doubt:
        raise ValueError(f"the date {text[:40]!r} {doubt}") from None
    except (ValueError, ArithmeticError):
        how = f" in the order {order}" if order and _NUMERIC.match(text) else ""
        raise ValueError(f"{text[:40]!r} is not a date{how}; write it as 2026-03-01 or 2026-03-01T10:30Z") from None


def _read(text: str, order: DateOrder | None) -> datetime:
    if _SINCE_1970.fullmatch(text):
        return datetime.fromtimestamp(int(text) / 1000 if text.isdigit() and len(text) == 13 else float(text), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if numeric := _NUMERIC.search(text):
        text = text[: numeric.start()] + _year_first(numeric[1], numeric[2], numeric[3], order) + numeric[4]
    text = _NAMED_OFFSET.sub("", text)
    one: datetime
    one, other = (parser.parse(text, default=filler, tzinfos=_zone) for filler in _FILLERS)
    if one != other or not re.search(rf"(?<!\d){one.year}(?!\d)", text):
        raise _Doubt("lacks a day, a month or a year of four digits; write it as 2026-03-01")
    if not numeric and one != parser.parse(text, default=one, dayfirst=True, tzinfos=_zone):
        raise _Doubt("can be read in two ways; write it as 2026-03-01")
    return one


def _year_first(first: str, second: str, third: str, order: DateOrder | None) -> str:
    if len(first) == 4:
        return datetime(int(first), int(second), int(third), tzinfo=UTC).date().isoformat()
    a, b = int(first), int(second)
    if len(third) not in (2, 4):
        raise ValueError(third)
    if order is None and (len(third) == 2 or (a != b and max(a, b) <= 12)):
        raise _Doubt("can be read in two ways; give --date-order dmy or mdy")
    day, month = (a, b) if order == "dmy" or (order is None and a > 12) else (b, a)
    year = int(third) if len(third) == 4 else parser.parserinfo().convertyear(int(third))
    return datetime(year, month, day, tzinfo=UTC).date().isoformat()


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if offset is None and name:
        raise _Doubt(f"has the zone {name}, which can mean several; write its offset, such as +01:00")
    return timezone(timedelta(seconds=offset or 0))
