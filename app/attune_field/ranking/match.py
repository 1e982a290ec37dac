"""How well units match a need by themselves, before their context is considered."""

from functools import cached_property

import numpy as np

from attune_field.index.column import Rows, Scores
from attune_field.index.space import Space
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


class TopicMatch:
    """Each table has a line for each topic, and a column for each row."""

    def __init__(self, space: Space, rows: Rows, keywords: Scores, asked: Probes | None, floor: float) -> None:
        self.keywords = keywords
        if space.vectors is None or asked is None or not len(rows):
            self.keywords *= _WITHOUT_MEANING
            self.content = self.intent = np.zeros_like(self.keywords)
            return
        self.keywords[:, ~space.embedded.values[rows]] *= _WITHOUT_MEANING
        self.content = above(floor, space.vectors.to_content(asked, rows))
        self.intent = above(floor, space.vectors.to_intent(asked, rows))

    @cached_property
    def by_topic(self) -> Scores:
        blended: Scores = (1 - _INTENT) * self.content + _INTENT * self.intent + _KEYWORDS * self.keywords
        return blended


class Match(TopicMatch):
    """Of one need's topics, or of its leading ones."""

    def __init__(self, matcher: Matcher, rows: Rows, *, leading: bool = False) -> None:
        self._hinted = matcher.need.hint is not None
        asked, topics = matcher.leading if leading else matcher.all_topics, 1 if leading and self._hinted else None
        keywords = np.array([each.scores(rows) for each in matcher.keywords[:topics]])
        super().__init__(matcher.view.space, rows, keywords, asked, matcher.need.floor)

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
        fit: Scores = self.by_topic[0] if self._hinted else unhinted_fit(self.role, self.interest)
        return fit


def unhinted_fit(role: Scores, interest: Scores) -> Scores:
    fit: Scores = np.maximum(interest, _ROLE * role)
    return fit


def above(floor: float, cosines: Scores) -> Scores:
    rescaled: Scores = np.maximum(cosines - floor, -0.1) / (1 - floor)
    return rescaled
