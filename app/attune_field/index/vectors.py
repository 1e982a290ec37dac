"""The vectors of one space: for each unit, one for its intent and one for each piece of its content."""

import numpy as np
import simsimd

from attune_field.index.column import Column, Scores
from attune_field.models.embedder import Vectors


class VectorIndex:
    """Held as int8, which is a quarter of the memory and moves a cosine by about 0.001."""

    def __init__(self, width: int) -> None:
        self._vectors = Column(np.int8, width)
        self._scales = Column(np.float32)
        self._owners = Column(np.int32)

    def add(self, row: int, vectors: Vectors) -> None:
        for vector, scale in zip(*_quantise(vectors), strict=True):
            self._vectors.append(vector)
            self._scales.append(scale)
            self._owners.append(row)

    def similarity(self, vector: Vectors, size: int) -> Scores:
        """For each of `size` rows, the cosine of its nearest vector."""
        asked, scale = _quantise(vector[None])
        dots = np.asarray(simsimd.cdist(asked, self._vectors.values, "dot", out_dtype="float32"))[0]
        best = np.zeros(size, np.float32)
        np.maximum.at(best, self._owners.values, dots * self._scales.values * scale)
        return best


def _quantise(vectors: Vectors) -> tuple[np.typing.NDArray[np.int8], Scores]:
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales
