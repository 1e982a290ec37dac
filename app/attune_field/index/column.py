"""An array that grows at its end."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

S = TypeVar("S", bound=np.generic)

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]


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
    # Not argpartition, which takes ten times as long.
    least = np.partition(values, -count)[-count] if count < len(values) else 0
    if least <= 0:
        return np.flatnonzero(values > 0)
    places = np.flatnonzero(values >= least)
    return places[np.argsort(values[places], kind="stable")[-count:]]
