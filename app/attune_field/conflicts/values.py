"""A figure or a date as a value: what it allows, and whether two of them can both be true."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

Side = Literal["upper", "lower"]

_DAYS_IN_A_YEAR = 366
_UPPER = r"""under|below|(?:less|fewer|smaller|shorter|lower|earlier)\ than|before|by|until|<=?|≤"""
_LOWER = (
    r"""over|above|(?:more|greater|larger|bigger|longer|higher|later)\ than|exceed(?:s|ed|ing)?|after|beyond|>=?|≥"""
)
_FILLER = r"\s*(?:(?:a|an|the|about|of|is|at|to|be)\s+){0,3}$"
_COMPARISON = re.compile(rf"(?<![\w-])(?:(?P<upper>{_UPPER})|(?P<lower>{_LOWER})){_FILLER}", re.I | re.X)
_LIMIT = re.compile(
    r"\b(?:(?P<upper>at most|up to|within|max(?:imum)?|cap(?:ped|s)?|limit(?:ed|s)?|ceiling)"
    r"|(?P<lower>at least|min(?:imum)?|floor))\b(?:\s+[a-z]+){0,4}\s*$",
    re.I,
)
_TRAILING_LIMIT = re.compile(
    r"(?:\s+[a-z]+)?\s+(?:(?P<upper>or (?:less|fewer|lower|below|earlier)|at most|max(?:imum)?\b|cap\b|limit\b)"
    r"|(?P<lower>or (?:more|higher|above|greater|later|newer)|at least|minimum))",
    re.I,
)
_CHANGE = re.compile(r"\bby $")
_OF_TIME = re.compile(r"before|by|until|after", re.I)
_DENIAL = re.compile(r"\b(?:no|not|never|cannot|nothing|none)\b|n't\b", re.I)
_FORBIDDEN = re.compile(
    r"\b(?:(?:not|never) (?:be )?(?:allowed|permitted|accepted)|forbidden|prohibited|rejected)", re.I
)
_OBLIGATION = re.compile(r"\b(?:must|shall|should|requires?d?|needs?|ha(?:s|ve) to)\b", re.I)


@dataclass(frozen=True, slots=True)
class Value:
    text: str
    start: int
    dimension: str
    """Only values of one dimension compare: a length, a sum in euros, a date, a bare count."""
    low: float
    high: float
    year: int | None = None
    """A date counts its days within the year, since many dates name none."""
    side: Side | None = None
    """Set when the figure is only a bound."""
    is_limit: bool = False
    """A bound that lays down a rule, as against one that describes."""
    is_denied: bool = False
    """The sentence's "not" belongs to this bound, as in "must not exceed"."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_moment(self) -> bool:
        return self.dimension in ("date", "weekday", "clock")

    def agrees_with(self, other: "Value") -> bool:
        # "At most 10" and "at most 25" are both true of 5, but as rules they differ.
        as_points = self.is_limit and other.is_limit and self.side == other.side
        dated = self.year is not None and other.year is not None
        (low, high), (other_low, other_high) = self._allows(as_points, dated), other._allows(as_points, dated)
        return low <= other_high and other_low <= high

    def _allows(self, as_point: bool, dated: bool) -> tuple[float, float]:
        shift = (self.year or 0) * _DAYS_IN_A_YEAR if dated else 0
        side = None if as_point else self.side
        return -math.inf if side == "upper" else self.low + shift, math.inf if side == "lower" else self.high + shift


def bounded(value: Value, sentence: str, since: int) -> Value:
    """The value with the bound that the words around it set. Those before `since` belong to another value."""
    before, after = sentence[max(since, value.start - 60) : value.start], sentence[value.end :]
    if not value.is_moment and _CHANGE.search(before):
        return replace(value, dimension=f"change in {value.dimension}")
    comparison = _COMPARISON.search(before)
    if comparison and (value.is_moment or not _OF_TIME.match(comparison[0])):
        denied = bool(_DENIAL.search(before) or _FORBIDDEN.search(after))
        is_upper = bool(comparison["upper"]) or before.endswith("until after ")
        side: Side = "upper" if is_upper != denied else "lower"
        return replace(value, side=side, is_limit=denied or bool(_OBLIGATION.search(before)), is_denied=denied)
    if limit := _TRAILING_LIMIT.match(after) or _LIMIT.search(before):
        return replace(value, side="upper" if limit["upper"] else "lower", is_limit=True)
    return value
