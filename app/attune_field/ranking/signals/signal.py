"""What a signal is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from attune_field.index.column import Mask, Scores
from attune_field.ranking.scene import Scene


@dataclass(frozen=True)
class Signal:
    """One kind of evidence that a unit is needed. Its measure times its weight is added to the unit's log-odds."""

    name: str
    measure: Callable[[Scene], Scores | Mask | None]
    """A value for each of the scene's rows, mostly from 0 to 1, or None if it has nothing to say."""
    explain: Callable[[Scene, int], str] | str
    """Goes on from "This finding …", for the row at a place."""
    hinted: float
    unhinted: float = 0
    """The weights for a need with a hint and for one without."""


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


@lru_cache(maxsize=1024)
def quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"'{text[:40]}{'…' if len(text) > 40 else ''}'"
