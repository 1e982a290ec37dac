"""Which units a hint really asks for, as opposed to those that merely come nearest."""

import numpy as np

from attune_field.index.column import Mask
from attune_field.ranking.match import Match, Matcher
from attune_field.ranking.need import Need
from attune_field.ranking.view import View

SQUARELY = 0.35
LOOSELY = 0.18
"""How near in meaning a unit must be, or how much of the hint's words it must hold."""


def asked_for(need: Need, view: View, among: Mask, least: float) -> Mask:
    if not need.hint or not len(rows := np.flatnonzero(among)):
        return np.zeros_like(among)
    match = Match(Matcher(need, view), rows, leading=True)
    return view.mask_of(rows[np.maximum(match.content[0], match.keywords[0]) >= least])
