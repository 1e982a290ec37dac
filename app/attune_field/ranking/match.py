"""How well units match a need by themselves, before their context is considered."""

from functools import cached_property

import numpy as np

from attune_field.index.column import Rows, Scores
from attune_field.index.vectors import Probes
from attune_field.ranking.groundwork import Groundwork
from attune_field.ranking.need import Need
from attune_field.ranking.view import View

_KEYWORDS = 0.6
_INTENT = 0.2
_ROLE = 0.7
_WITHOUT_MEANING = 2.0
"""Where vectors are lacking, keywords stand in for them."""


class Matcher:
    """Holds the work that does not depend on which rows are asked about."""

    def __init__(self, need: Need, view: View) -> None:
        self.need, self.view = need, view
        self.groundwork = Groundwork.of(need, view)
        self.keywords = self.groundwork.keywords
        self.vectors = None if need.vectors is None else view.space.vectors
        self.all_topics = self.leading = None
        """The leading topics are the hint, or without one all of them."""
        if need.vectors is not None:
            self.all_topics = Probes(need.vectors)
            self.leading = Probes(need.vectors[:1]) if need.hint else self.all_topics

    def fit(self, rows: Rows) -> Scores:
        """One figure for each row, which is what it has to lend to others."""
        return Match(self, rows, leading=True).fit


class Match:
    """Each table has a line for each topic, or each leading one, and a column for each row."""

    def __init__(self, matcher: Matcher, rows: Rows, *, leading: bool = False) -> None:
        need, vectors = matcher.need, matcher.vectors
        self._hinted = need.hint is not None
        asked, topics = matcher.leading if leading else matcher.all_topics, 1 if leading and self._hinted else None
        self.keywords: Scores = np.array([each.scores[rows] for each in matcher.keywords[:topics]])
        if vectors is None or asked is None or not len(rows):
            self.keywords *= _WITHOUT_MEANING
            self.content = self.intent = np.zeros_like(self.keywords)
            return
        self.keywords[:, ~matcher.view.space.embedded.values[rows]] *= _WITHOUT_MEANING
        self.content = above(need.floor, vectors.to_content(asked, rows))
        self.intent = above(need.floor, vectors.to_intent(asked, rows))

    @cached_property
    def by_topic(self) -> Scores:
        blended: Scores = (1 - _INTENT) * self.content + _INTENT * self.intent + _KEYWORDS * self.keywords
        return blended

    @property
    def role(self) -> Scores:
        role: Scores = self.by_topic[int(self._hinted)]
        return role

    @property
    def interests(self) -> Scores:
        return self.by_topic[int(self._hinted) + 1 :]

    @cached_property
    def interest(self) -> Scores:
        """One strong interest counts, and so do several. An agent that stated none is interested in its role."""
        if not len(self.interests):
            return self.role
        interest: Scores = (self.interests.max(axis=0) + self.interests.mean(axis=0)) / 2
        return interest

    @property
    def fit(self) -> Scores:
        fit: Scores = self.by_topic[0] if self._hinted else np.maximum(self.interest, _ROLE * self.role)
        return fit


def above(floor: float, cosines: Scores) -> Scores:
    rescaled: Scores = np.maximum(cosines - floor, -0.1) / (1 - floor)
    return rescaled
