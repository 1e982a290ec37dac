"""Which units of a space hold which terms."""

from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from attune_field.index.column import Column, Mask, Rows

_NONE = array("i")


class Postings(NamedTuple):
    """One entry for each term in each row that holds it."""

    terms: Rows
    """Places in the list that was asked for."""
    rows: Rows
    counts: NDArray[np.intc]


class KeywordIndex:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # Row and count, in turn.
        self.lengths = Column(np.float32)

    def add(self, terms: list[str]) -> None:
        row = len(self.lengths)
        self.lengths.append(len(terms))
        for term, count in Counter(terms).items():
            self._postings.setdefault(term, array("i")).extend((row, count))

    def find(self, terms: Sequence[str], among: Mask | None) -> Postings:
        found = [self._postings.get(term, _NONE) for term in terms]
        rows, counts = np.frombuffer(b"".join(found), np.intc).reshape(-1, 2).T
        postings = Postings(
            np.repeat(np.arange(len(found)), [len(each) // 2 for each in found]), rows.astype(np.intp), counts
        )
        if among is None:
            return postings
        kept = among[postings.rows]
        return Postings(postings.terms[kept], postings.rows[kept], counts[kept])

    def rare(self, terms: Sequence[str], among: Mask | None, most: int) -> list[str]:
        """Those that no more than `most` rows hold."""
        if among is None:
            return [term for term in terms if len(self._postings.get(term, _NONE)) <= 2 * most]
        counts = np.bincount(self.find(terms, among).terms, minlength=len(terms))
        return [term for term, count in zip(terms, counts.tolist(), strict=True) if count <= most]

    def forget(self, rows: Collection[int]) -> None:
        gone = np.zeros(len(self.lengths), np.bool_)
        gone[list(rows)] = True
        self.lengths.values[gone] = 0
        terms = list(self._postings)
        for place in np.unique(self.find(terms, gone).terms):
            pairs = np.array(self._postings.pop(terms[place])).reshape(-1, 2)
            if len(kept := pairs[~gone[pairs[:, 0]]]):
                self._postings[terms[place]] = array("i", kept.tobytes())
