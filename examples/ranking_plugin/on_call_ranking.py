"""A signal and a ranker from outside the package.

pip install examples/ranking_plugin
ATTUNE_SIGNALS=urgent ATTUNE_RANKER=committed_only attune serve
"""

from dataclasses import replace

import numpy as np

from attune_field.index.column import Mask, Rows
from attune_field.index.terms import terms
from attune_field.ranking import Need, Ranker, Ranking, Scene, Signal, View

_ALARMS = terms("outage sev1 breach urgent")


def sounds_urgent(scene: Scene) -> Mask:
    return np.isin(scene.rows, scene.space.keywords.find(_ALARMS, scene.view.filter).rows)


URGENT = Signal("urgent", sounds_urgent, "sounds urgent", hinted=2, unhinted=4)


class CommittedOnly:
    """Drafts score 0. A ranker is made with the built-in one, and may use it or not."""

    def __init__(self, built_in: Ranker) -> None:
        self._built_in = built_in

    def rank(self, need: Need, view: View, rows: Rows, best: int | None = None) -> Ranking:
        ranking = self._built_in.rank(need, view, rows, best)
        return replace(ranking, scores=ranking.scores * ~view.space.draft.values[ranking.rows])
