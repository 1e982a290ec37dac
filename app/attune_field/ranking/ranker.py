"""What a ranker is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from attune_field.index.column import Rows, Scores
from attune_field.index.space import Space
from attune_field.ranking.need import Need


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
    """Takes a place in `rows`. Only called for the units that are given out."""


class Ranker(Protocol):
    def rank(self, need: Need, space: Space, rows: Rows, epoch: int) -> Ranking:
        """Score these rows, with the space as it stood at `epoch`. ATTUNE and push both call this."""
