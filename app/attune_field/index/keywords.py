"""Which units of a space hold which terms."""

from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from attune_field.index.column import Column, Mask, Rows

COMMON = 10_000

_NONE = array("i")
_LOT = 64
_TERM_BYTES = 170
_POSTING_BYTES = 9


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
        self.size = 0
        """About how many bytes it holds."""
        self._tally: Counter[int] | None = None
        """Once rows may be let go of: how many hold each term, by its hash, so that a purge leaves no word here."""

    def add(self, terms: list[str], *, counted: bool = True, kept: bool = True) -> None:
        self.lengths.append(len(terms))
        if counted and self._tally is not None:
            self._tally.update(map(hash, set(terms)))
        if kept:
            self.put(len(self.lengths) - 1, terms)

    def put(self, row: int, terms: list[str]) -> None:
        for term, count in Counter(terms).items():
            if (postings := self._postings.get(term)) is None:
                postings = self._postings[term] = array("i")
                self.size += _TERM_BYTES
            postings.extend((row, count))
            self.size += _POSTING_BYTES

    def start_tally(self, counted: Mask) -> None:
        self._tally = Counter(
            {hash(term): int(counted[np.asarray(each)[::2]].sum()) for term, each in self._postings.items()}
        )

    def holders(self, term: str) -> int:
        """How many of the counted rows hold it, in memory or not. 0 while there is no tally."""
        return self._tally[hash(term)] if self._tally else 0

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

    def common(self, terms: Sequence[str], among: Mask | None) -> dict[int, int]:
        """By their places, how many rows hold each of the terms that are in too many to go through."""
        if self._tally is not None:  # Rows come back in any order, so they cannot be looked up.
            return {}
        long = {
            place: each for place, term in enumerate(terms) if len(each := self._postings.get(term, _NONE)) > 2 * COMMON
        }
        return {
            place: len(each) // 2 if among is None else int(np.count_nonzero(among[np.asarray(each)[::2]]))
            for place, each in long.items()
        }

    def counts(self, term: str, rows: Rows) -> NDArray[np.intc]:
        """How often each row holds a term that is `common`."""
        holders, counts = np.asarray(self._postings[term]).reshape(-1, 2).T
        places = holders.searchsorted(rows.astype(np.intc)).clip(max=len(holders) - 1)
        found: NDArray[np.intc] = counts[places] * (holders[places] == rows)
        return found

    def rare(self, terms: Sequence[str], among: Mask | None, most: int) -> list[str]:
        """Those that no more than `most` rows hold."""
        if self._tally:
            terms = [term for term in terms if self.holders(term) <= most]
        if among is None:
            return [term for term in terms if len(self._postings.get(term, _NONE)) <= 2 * most]
        counts = np.bincount(self.find(terms, among).terms, minlength=len(terms))
        return [term for term, count in zip(terms, counts.tolist(), strict=True) if count <= most]

    def forget(self, rows: Collection[int]) -> None:
        gone = np.zeros(len(self.lengths), np.bool_)
        gone[list(rows)] = True
        self.lengths.values[gone] = 0
        self.let_go(gone)

    def let_go(self, gone: Mask) -> None:
        terms = list(self._postings)
        lots = (terms[start : start + _LOT] for start in range(0, len(terms), _LOT))
        for term in [lot[place] for lot in lots for place in np.unique(self.find(lot, gone).terms)]:
            pairs = np.array(self._postings.pop(term)).reshape(-1, 2)
            kept = pairs[~gone[pairs[:, 0]]]
            self.size -= _POSTING_BYTES * (len(pairs) - len(kept)) + (0 if len(kept) else _TERM_BYTES)
            if len(kept):
                self._postings[term] = array("i", kept.tobytes())
