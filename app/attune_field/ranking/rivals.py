"""The few units that a given one might contradict: those that speak of the same, or of what either one assumes."""

import numpy as np

from attune_field.index.column import Mask, Rows, largest
from attune_field.index.terms import spellings
from attune_field.index.vectors import Probes
from attune_field.models.embedder import Vectors
from attune_field.ranking.keywords import KeywordMatch
from attune_field.ranking.scoping import fold_repeats
from attune_field.ranking.view import View
from attune_protocol.units import MemoryUnit

_NEIGHBOURS = 8
_COPIES = 100
_ROUGH = 64
_PIECES = 16
_READ = 4000
_ASSUMPTIONS = 5
_BY_KEYWORD = 3
_SHARED = 0.3


def rivals(view: View, among: Mask, unit: MemoryUnit, vectors: Vectors | None, least: float) -> dict[int, float | None]:
    """Rows, each with its similarity if both have vectors. `vectors` are those of the unit's content."""
    # Repeats take one place among the nearest, but each of them is a rival.
    distinct, original = among.copy(), view.space.original.values
    repeats = fold_repeats(view, distinct)
    found = _nearest(view, distinct, unit, vectors, least)
    for row in found.keys() & repeats.keys():
        copies = np.flatnonzero(among & (original == original[row]))[-_COPIES:]
        found |= dict.fromkeys(copies.tolist(), found[row])
    return found


def _nearest(
    view: View, among: Mask, unit: MemoryUnit, vectors: Vectors | None, least: float
) -> dict[int, float | None]:
    space = view.space
    index = None if vectors is None else space.vectors
    by_keyword = [_assuming(view, among, unit.content)]
    for assumption in unit.confidence.assumptions[:_ASSUMPTIONS] if unit.confidence else ():
        by_keyword.append(_sharing_words(view, among, assumption, _BY_KEYWORD))
    if (unembedded := among & ~space.embedded.values if index else among).any():
        by_keyword.append(_sharing_words(view, unembedded, unit.content, _NEIGHBOURS))
    rows = np.concatenate(by_keyword)
    if index is None or vectors is None or not among.any():
        return dict.fromkeys(rows.tolist())

    asked = Probes(vectors[:: 1 + len(vectors) // _PIECES])
    near = np.flatnonzero(among) if len(space) <= 4 * _ROUGH else np.unique(index.roughly_nearest(asked, among, _ROUGH))
    rows = np.concatenate([near, rows])
    if not len(rows):
        return {}
    similarity = index.to_content(asked, rows).max(axis=0)
    nearest = largest(np.where(similarity >= least, similarity, 0)[: len(near)], _NEIGHBOURS)
    return {
        int(rows[place]): float(similarity[place]) if space.embedded.values[rows[place]] else None
        for place in (*nearest, *range(len(near), len(rows)))
    }


def _sharing_words(view: View, among: Mask, text: str, count: int) -> Rows:
    scores = KeywordMatch(view, list(spellings(text[:_READ]))).rough
    return largest(np.where(among & (scores >= _SHARED), scores, 0), count)


def _assuming(view: View, among: Mask, text: str) -> Rows:
    """Those whose assumptions have words of the text."""
    assumptions = view.space.assumptions
    rows, shared = np.unique(assumptions.find(list(spellings(text[:_READ])), among).rows, return_counts=True)
    lengths = assumptions.lengths.values[rows]
    best: Rows = rows[largest((shared >= np.minimum(lengths, 2)) * shared / np.sqrt(lengths), _BY_KEYWORD)]
    return best
