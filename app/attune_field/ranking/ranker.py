"""What a ranker is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from attune_field.index.column import Mask, Rows, Scores
from attune_field.ranking.need import Need
from attune_field.ranking.view import View


@dataclass(frozen=True)
class Explanation:
    reason: str
    signals: dict[str, float]


@dataclass(frozen=True)
class Ranking:
    rows: Rows
    scores: Scores
    """From 0 to 1, and absolute: 0.6 means "likely needed" whatever else the space holds."""
    explain: Callable[[int], Explanation]
    """Takes a place in `rows`. Only called for the units that may be given out."""
    reserved: Mask | None = None
    """The rows that share the slots which are kept for constraints and directives."""


class Ranker(Protocol):
    def rank(self, need: Need, view: View, rows: Rows, best: int | None = None) -> Ranking:
        """Score these rows, which are in order and never none. ATTUNE and push both call this.

        With `best`, it may leave out rows that are unlikely to be among so many best.
        """
