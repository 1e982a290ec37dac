"""Find figures: counts, shares, sums of money, measures, rates, ranges and versions."""

import re
from collections.abc import Iterable, Iterator

from text_to_num import text2num

from attune_field.conflicts.measures import UNITS, conversion
from attune_field.conflicts.values import Value

_ROUNDING = 0.03
"""The most that a figure is taken to be rounded by. It lets three months be 90 days, and 1 GB be 1,024 MB."""
_OF_THE_LAST_DIGIT = 0.44
"""Just under half, so that 23% can be 23.4% while 99.9% is not 99.95%."""
_ROUGHNESS = 0.1

_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_SCALES |= {"trillion": 1e12, "hundred": 100, "dozen": 12}
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "dollars": "USD", "euros": "EUR"}
_CURRENCIES |= {code: code for code in ("USD", "EUR", "GBP", "JPY", "INR", "CHF", "CAD", "AUD")}
_SHARES = {"%": 1.0, "percent": 1.0, "per cent": 1.0, "basis points": 0.01, "bps": 0.01}
_FRACTIONS = {"half": 50, "a third": 33.3, "two thirds": 66.7, "a quarter": 25, "three quarters": 75, "a fifth": 20}
_PERIODS = {"hourly": "hour", "daily": "day", "nightly": "day", "weekly": "week", "monthly": "month"}
_PERIODS |= {"quarterly": "quarter", "annually": "year", "yearly": "year"}


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


_SMALL = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:one|two|three|four|five|six|seven|eight|nine))?"
)
_DIGITS = r"[0-9]{1,15}(?:,[0-9]{3}){0,5}(?:\.[0-9]{1,15})?"
_TIME = "second|sec|s|minute|min|hour|hr|h|day|night|week|month|mo|quarter|year|yr"
_FIGURE = re.compile(
    rf"""(?<![\w#./:@-])(?:
      (?P<version>[0-9]{{1,9}}(?:\.[0-9]{{1,9}}){{2,3}})\b
    | (?ai:(?P<half>half\ an?\ )|(?<=every\ )|(?<=for\ an\ )|(?<=for\ a\ ))(?P<span>minute|hour|day|week|month|year)\b
    | (?P<period>{_any_of(_PERIODS)})(?=\s*(?:[.,;]|$|at\b|on\b|to\b))
    | (?P<fraction>(?ai:{_any_of(_FRACTIONS)}))(?=\ of\b)
    | (?:(?P<currency>{_any_of(_CURRENCIES)})\ ?)?
      (?:(?P<least>{_DIGITS})%?(?:\ ?[-\u2013]\ ?|(?P<joined>\ to\ |\ and\ ))[$€£]?)?
      (?:(?P<digits>-?{_DIGITS})(?:st|nd|rd|th)?|(?P<words>(?ai:{_SMALL}))\b(?!\ of\b|\ another))
      (?:\ ?(?P<scale>{_any_of(_SCALES)}|(?(currency)m|(?!)))\b)?
      (?:[\ -]?(?P<unit>{_any_of([*UNITS, *_SHARES, *_CURRENCIES])})|x)?(?!\w|[.-][0-9])
    )""",
    re.X,
)
_RATE = re.compile(
    rf"(?: [A-Za-z]+){{0,2}}?(?:(?: ?/ ?| per | an? | each | every )(?P<per>{_TIME})"
    rf"| (?P<period>{_any_of(_PERIODS)}))\b"
)
_ROUGHLY = re.compile(r"(?:\b(?:about|around|roughly|approximately|nearly|almost|some)\s+|~\s*)$", re.I)


def quantities(sentence: str) -> Iterator[Value]:
    position = 0
    while found := _FIGURE.search(sentence, position):
        if found["joined"] and not _is_range(found):
            found = _FIGURE.match(sentence, found.start(), found.start("joined")) or found
        value = _figure(found, sentence) if found["digits"] or found["words"] else _phrase(found)
        position = value.end
        yield value


def _is_range(found: re.Match[str]) -> bool:
    """Unlike "from 3 to 5", which is more often a change, and "3 and 5", which is a list."""
    before = found.string[: found.start()].lower()
    return before.endswith("between ") if found["joined"] == " and " else not before.endswith("from ")


def _phrase(found: re.Match[str]) -> Value:
    if found["version"]:
        number = sum(int(part) / 1000**place for place, part in enumerate(found["version"].split(".")))
        return Value(found[0], found.start(), "version", number, number)
    if found["fraction"]:
        dimension, size = "share", _FRACTIONS[found["fraction"].lower()]
    else:
        dimension, size, _ = conversion(found["span"] or _PERIODS[found["period"]])
        size /= 2 if found["half"] else 1
    return Value(found[0], found.start(), dimension, size * (1 - _ROUNDING), size * (1 + _ROUNDING))


def _figure(found: re.Match[str], sentence: str) -> Value:
    low, high = _extent(found, roughly=bool(_ROUGHLY.search(sentence[max(0, found.start() - 15) : found.start()])))
    dimension, factor, offset = _measure(found["currency"] or found["unit"])
    factor *= _SCALES.get(found["scale"], 1e6) if found["scale"] else 1
    end = found.end()
    if dimension != "share" and (rate := _RATE.match(sentence, end)):
        end, factor = rate.end(), factor / conversion(rate["per"] or _PERIODS[rate["period"]])[1]
        dimension += " / second"
    return Value(sentence[found.start() : end], found.start(), dimension, low * factor + offset, high * factor + offset)


def _extent(found: re.Match[str], *, roughly: bool) -> tuple[float, float]:
    """The numbers that might have been written so."""
    digits = (found["digits"] or str(text2num(found["words"].lower(), "en"))).replace(",", "")
    number = float(digits)
    last_digit = 10.0 ** -len(digits.partition(".")[2])
    slack = abs(number) * _ROUGHNESS if roughly else min(_OF_THE_LAST_DIGIT * last_digit, abs(number) * _ROUNDING)
    least = float(found["least"].replace(",", "")) if found["least"] else number
    return min(least, number) - slack, max(least, number) + slack


def _measure(unit: str | None) -> tuple[str, float, float]:
    if unit is None:
        return "count", 1.0, 0.0
    if unit in _CURRENCIES:
        return _CURRENCIES[unit], 1.0, 0.0
    return ("share", _SHARES[unit], 0.0) if unit in _SHARES else conversion(unit)
