"""An array that grows at its end."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

S = TypeVar("S", bound=np.generic)

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]

_SAMPLED = 16


class Column(Generic[S]):
    __slots__ = ("_data", "values")

    def __init__(self, dtype: type[S], *width: int) -> None:
        self._data: NDArray[S] = np.empty((0, *width), dtype)
        self.values: NDArray[S] = self._data

    def __len__(self) -> int:
        return len(self.values)

    def append(self, value: Any) -> None:
        self._widen(1)[-1] = value

    def extend(self, values: NDArray[Any]) -> None:
        start = len(self.values)
        self._widen(len(values))[start:] = values

    def _widen(self, by: int) -> NDArray[S]:
        size = len(self.values) + by
        if size > len(self._data):
            self._data = np.empty((size + size // 2, *self._data.shape[1:]), self._data.dtype)
            self._data[: len(self.values)] = self.values
        self.values = self._data[:size]
        return self.values


def largest(values: Scores, count: int) -> Rows:
    """The places of the `count` largest values above 0, in no order. Of equal values, the later are taken."""
    # A sample gives a bar that few values pass. Partitioning them all is ten times as slow when many are equal.
    step = max(1, count // _SAMPLED)
    sample = np.sort(values[::step])
    bar = sample[-min(len(sample), 2 * count // step + 1)] if len(sample) else 0
    places = np.flatnonzero(values >= bar if bar > 0 else values > 0)
    if len(places) < count and bar > 0:
        places = np.flatnonzero(values > 0)
    if len(places) <= count:
        return places
    kept = values[places]
    least = np.sort(kept)[-count]
    above, equal = places[kept > least], places[kept == least]
    return np.concatenate([above, equal[len(above) - count :]])
