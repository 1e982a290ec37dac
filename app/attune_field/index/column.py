"""An array that grows at its end."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

S = TypeVar("S", bound=np.generic)

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]


class Column(Generic[S]):
    __slots__ = ("_data", "values")

    def __init__(self, dtype: type[S], *width: int) -> None:
        self._data: NDArray[S] = np.empty((0, *width), dtype)
        self.values: NDArray[S] = self._data

    def __len__(self) -> int:
        return len(self.values)

    def append(self, value: Any) -> None:
        size = len(self.values)
        if size == len(self._data):
            self._data = np.empty((size + size // 2 + 2, *self._data.shape[1:]), self._data.dtype)
            self._data[:size] = self.values
        self._data[size] = value
        self.values = self._data[: size + 1]
