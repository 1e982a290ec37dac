"""All that a signal can look at: the need, the view, the rows to score, and how these and their context match."""

from functools import cached_property

import numpy as np

from attune_field.index.column import Mask, Rows, Scores
from attune_field.index.links import Ties
from attune_field.index.space import NO_ROW
from attune_field.ranking.match import Match, Matcher
from attune_field.ranking.view import View


class Surroundings:
    """The part of a scene that is the same whoever asks."""

    def __init__(self, view: View, rows: Rows) -> None:
        self.view, self.space, self.rows = view, view.space, rows

    @cached_property
    def neighbours(self) -> Rows:
        return neighbours_of(self.view, self.rows)

    @cached_property
    def in_thread(self) -> Mask:
        """Which neighbours share the row's purpose. Such a run is one train of thought, or a conversation."""
        purpose = self.space.purpose.values
        same: Mask = (self.neighbours != NO_ROW) & (purpose[self.neighbours] == purpose[self.rows])
        return same

    @cached_property
    def ties(self) -> Ties:
        """Relations from the rows, given by their places, to any live row."""
        near, far = self.space.links.ties(self.view.mask_of(self.rows), self.view.live)
        return Ties(self.rows.searchsorted(near), far)


class Scene(Surroundings):
    def __init__(self, matcher: Matcher, rows: Rows) -> None:
        super().__init__(matcher.view, rows)
        self.matcher, self.need = matcher, matcher.need
        self.own = matcher.groundwork.own
        self.match = Match(matcher, rows)

    @cached_property
    def fit(self) -> Scores:
        """For the rows and for all that is next to them or tied to them. Indexed by row, and 0 for `NO_ROW`."""
        fit = np.zeros(len(self.space) + 1, np.float32)
        others = np.zeros(len(fit), np.bool_)
        others[self.neighbours] = others[self.ties.far] = True
        others[self.rows] = others[NO_ROW] = False
        rest = np.flatnonzero(others)
        fit[rest], fit[self.rows] = self.matcher.fit(rest), self.match.fit
        return fit

    def author(self, row: int) -> str:
        return self.space.label(row).author


def neighbours_of(view: View, rows: Rows) -> Rows:
    """Four lines: the live rows that come one and two before each row in its task, and one and two after."""
    lines = []
    for column in (view.space.before.values, view.space.after.values):
        nearer = column[rows]
        lines += [nearer, np.where(nearer == NO_ROW, NO_ROW, column[nearer])]
    found = np.array(lines)
    return np.where(view.live[found], found, NO_ROW)
