"""Find dates, weekdays and times of day."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

from dateutil import parser

from attune_field.conflicts.values import Value

_LEAP_YEAR = 2000
_START = datetime(_LEAP_YEAR, 1, 1)  # noqa: DTZ001
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t(?:ember)?)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th)?\b(?![:%]|[.,][0-9])"
_YEAR = r"(?:1[5-9]|20)[0-9][0-9]\b"
_MOMENT = re.compile(
    rf"""(?<![\w$€£#./:-])(?:
      (?P<day>{_YEAR}-[0-9][0-9]-[0-9][0-9](?![0-9]) | [0-9][0-9]?/[0-9][0-9]?/{_YEAR}
        | (?:{_DAY}\ (?:of\ )?{_MONTH} | {_MONTH}\.?\ {_DAY})(?:\ ?,?\ {_YEAR})?)
    | (?P<month>(?!^May\ [a-z]){_MONTH})(?:,?\ (?P<year_of_month>{_YEAR}))?
    | (?P<part>Q[1-4]|H[12])\b(?:\ (?:of\ )?(?P<year_of_part>{_YEAR}))?
    | (?P<decade>(?:1[5-9]|20)[0-9]0)s\b
    | (?P<year>{_YEAR})(?![.,][0-9]|%)
    | (?P<weekday>(?i:{"|".join(_WEEKDAYS)}))s?\b
    | (?P<clock>[0-2]?[0-9](?::[0-5][0-9]){{0,2}}\ ?(?i:[ap]m)\b | [0-2]?[0-9](?::[0-5][0-9]){{1,2}}\b)
    )""",
    re.X,
)


def dates(sentence: str) -> Iterator[Value]:
    for found in _MOMENT.finditer(sentence):
        with suppress(ValueError, OverflowError):  # Such as 31 June.
            yield Value(found[0], found.start(), *_moment(found))


def _moment(found: re.Match[str]) -> tuple[str, float, float, int | None]:
    if found["weekday"]:
        weekday = _WEEKDAYS.index(found["weekday"].lower())
        return "weekday", weekday, weekday, None
    if found["clock"]:
        time = parser.parse(found["clock"], default=_START)
        return "clock", time.hour * 60 + time.minute, time.hour * 60 + time.minute, None
    if found["day"]:
        day = parser.parse(found["day"], default=_START)
        number = _day_number(day.month, day.day)
        return "date", number, number, day.year if re.search(_YEAR, found["day"]) else None
    if found["decade"]:
        return "date", 1, 10 * _day_number(12, 31), int(found["decade"])

    first, last = 1, 12
    if found["month"]:
        first = last = parser.parse(found["month"], default=_START).month
    elif part := found["part"]:
        length = 3 if part[0] == "Q" else 6
        last = int(part[1]) * length
        first = last - length + 1
    year = found["year"] or found["year_of_month"] or found["year_of_part"]
    last_day = calendar.monthrange(_LEAP_YEAR, last)[1]
    return "date", _day_number(first, 1), _day_number(last, last_day), int(year) if year else None


def _day_number(month: int, day: int) -> int:
    return date(_LEAP_YEAR, month, day).timetuple().tm_yday
