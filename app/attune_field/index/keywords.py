"""BM25 over the units of one space."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from attune_field.index.column import Column, Scores

_K1 = 1.2
_B = 0.6


class KeywordIndex:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # Row and count, in turn.
        self._lengths = Column(np.float32)
        self._total_length = 0

    def add(self, terms: list[str]) -> None:
        row = len(self._lengths)
        self._lengths.append(len(terms))
        self._total_length += len(terms)
        for term, count in Counter(terms).items():
            self._postings.setdefault(term, array("i")).extend((row, count))

    def coverage(self, terms: Iterable[str]) -> Scores:
        """BM25 for each row, as a share of what a unit of average length with every term would get."""
        lengths = self._lengths.values
        scores = np.zeros(len(lengths), np.float32)
        whole = 0.0
        for term in set(terms):
            rows, counts = np.array(self._postings.get(term, ()), np.int32).reshape(-1, 2).T
            rarity = math.log(1 + (len(lengths) + 1) / (len(rows) + 1))
            whole += rarity
            if len(rows):
                damping = _K1 * (1 - _B + _B * lengths[rows] * len(lengths) / self._total_length)
                scores[rows] += rarity * counts * (_K1 + 1) / (counts + damping)
        return scores / np.float32(whole or 1)

    def has(self, row: int, term: str) -> bool:
        return row in self._postings.get(term, array("i"))[::2]
