"""Time several contenders on the same inputs, so that the machine's noise falls on all alike."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

T = TypeVar("T")

WARM_UP = 20


@dataclass(frozen=True)
class Times:
    seconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        slow = sorted(self.seconds)[int(0.95 * len(self.seconds))]
        return f"{self.median * 1000:.1f} ms (p95 {slow * 1000:.1f})"


def interleaved(
    calls: Sequence[Callable[[T], object]],
    inputs: Sequence[T],
    *,
    warm_up: int = WARM_UP,
    before: Callable[[int, T], object] = lambda place, given: None,
) -> list[Times]:
    """Each input goes to every call, in a new order. `before` is told which call is next, and is not timed."""
    random = Random(0)
    seconds: list[list[float]] = [[] for _ in calls]
    for given in inputs:
        for place in random.sample(range(len(calls)), len(calls)):
            before(place, given)
            start = time.perf_counter()
            calls[place](given)
            seconds[place].append(time.perf_counter() - start)
    return [Times(each[warm_up:]) for each in seconds]
