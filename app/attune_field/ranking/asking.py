"""Which units a hint really asks for, as opposed to those that merely come nearest."""

import numpy as np

from attune_field.index.column import Mask, Rows, Scores
from attune_field.ranking.match import Match, Matcher
from attune_field.ranking.need import Need
from attune_field.ranking.view import View

SQUARELY = 0.35
LOOSELY = 0.18
"""How near in meaning a unit must be, or how much of the hint's words it must hold."""

_BY_TITLE = 0.8
_BY_WORDS = 0.7
_ALL_OR_LITTLE = 3


def asked_for(need: Need, view: View, among: Mask, least: float) -> Mask:
    if not need.hint or not len(rows := np.flatnonzero(among)):
        return np.zeros_like(among)
    match = Match(Matcher(need, view), rows, leading=True)
    return view.mask_of(rows[_bears(match, least)])


def likeness(need: Need, view: View, among: Mask) -> tuple[Rows, Scores]:
    """The rows that bear on a search's query. Holding all its words tells a lot, and one of several very little."""
    rows = np.flatnonzero(among)
    match = Match(Matcher(need, view), rows, leading=True)
    meaning, words = np.maximum(match.content[0], _BY_TITLE * match.intent[0]), np.minimum(match.keywords[0], 1)
    scores = np.maximum(meaning, 0) + (1 - meaning) * _BY_WORDS * words**_ALL_OR_LITTLE
    found = _bears(match, LOOSELY)
    return rows[found], scores[found]


def _bears(match: Match, least: float) -> Mask:
    bears: Mask = np.maximum(match.content[0], match.keywords[0]) >= least
    return bears
