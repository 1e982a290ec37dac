"""A scene turned on its side: one row, and many needs that have no hint. Each table has a column for each need."""

from collections.abc import Sequence

import numpy as np

from attune_field.index.column import Rows, Scores
from attune_field.index.space import NO_ROW
from attune_field.index.vectors import Probes
from attune_field.ranking.groundwork import latest_of
from attune_field.ranking.keywords import match_each
from attune_field.ranking.match import TopicMatch, unhinted_fit
from attune_field.ranking.need import Need
from attune_field.ranking.scene import Surroundings
from attune_field.ranking.view import View


class Crowd(Surroundings):
    """The needs all have vectors of one embedder, or none has any."""

    def __init__(self, needs: Sequence[Need], view: View, row: int) -> None:
        super().__init__(view, np.array([row]))
        self.needs, self.row = needs, row
        self._near = np.unique(np.concatenate([[NO_ROW, row], self.neighbours[:, 0], self.ties.far]))
        roles, interests = _roles_and_interests(needs, view, self._near[1:])
        self._fits = np.vstack([np.zeros(len(needs), np.float32), unhinted_fit(roles, interests)])
        place = self._near.searchsorted(row)
        self.role: Scores = roles[place - 1]
        self.interest: Scores = interests[place - 1]
        self.fit: Scores = self._fits[place]

        self.authors = np.array([self.space.authors.get(need.agent_id, -1) for need in needs])
        own = self.space.author.values[row] if view.live[row] else None
        self.own_work = {
            place: latest
            for place, need in enumerate(needs)
            if (latest := latest_of(need.agent_id, view)) and self.authors[place] != own
        }
        """By the place of its need, the latest rows of each agent that has any and did not write this one."""

    def fit_of(self, rows: Rows) -> Scores:
        """A line for each of these neighbours or ties, and 0 for `NO_ROW`."""
        return self._fits[self._near.searchsorted(rows)]


def _roles_and_interests(needs: Sequence[Need], view: View, rows: Rows) -> tuple[Scores, Scores]:
    """As in `Match`, with a line for each row."""
    keywords = match_each(view, [topic.words for need in needs for topic in need.topics], rows)
    vectors = [need.vectors for need in needs if need.vectors is not None]
    asked = Probes(np.concatenate(vectors)) if vectors else None
    table = TopicMatch(view.space, rows, keywords, asked, needs[0].floor).by_topic.T

    sizes = np.array([len(need.topics) for need in needs])
    starts = sizes.cumsum() - sizes
    roles, stating = table[:, starts], sizes > 1
    is_interest = np.ones(sizes.sum(), np.bool_)
    is_interest[starts[stating]] = False  # The role stands in for the interests of one who stated none.
    counts = sizes - stating
    stated, firsts = table[:, is_interest], counts.cumsum() - counts
    means = np.add.reduceat(stated, firsts, axis=1) / counts.astype(np.float32)
    return roles, (np.maximum.reduceat(stated, firsts, axis=1) + means) / 2
