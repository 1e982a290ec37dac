"""Score one unit for many agents, as the ranker would score it for each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from attune_field.index.column import Scores
from attune_field.index.space import Space
from attune_field.labels import Label
from attune_field.ranking.blend import Blend, parts_of_score
from attune_field.ranking.crowd import Crowd
from attune_field.ranking.need import Need
from attune_field.ranking.ranker import Ranker
from attune_field.ranking.signals import UNHINTED_BIAS
from attune_field.ranking.signals.for_crowds import COUNTERPARTS
from attune_field.ranking.view import View

_TOGETHER = 512
_ONE_BY_ONE = 16


class Sight:
    """What one agent may see. A space's labels are only ever added to, so each is asked about once."""

    def __init__(self, sees: Callable[[Label], bool]) -> None:
        self.sees = sees
        self._seen: WeakKeyDictionary[Space, bytes] = WeakKeyDictionary()

    def of(self, space: Space) -> bytes:
        """Equal for agents who have the same view of the space."""
        seen = self._seen.get(space, b"")
        if len(seen) < len(space.labels):
            seen = self._seen[space] = seen + bytes(map(self.sees, space.labels[len(seen) :]))
        return seen


Member = tuple[Need, Sight]


def audiences(ranker: Ranker, members: Sequence[Member], space: Space) -> list[list[int]]:
    """The members' places, in lots that are each quick to score."""
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for place, (need, sight) in enumerate(members):
        alike[_likeness(need, sight, space)].append(place)
    size = _TOGETHER if _takes_crowds(ranker) else _ONE_BY_ONE
    return [places[start : start + size] for places in alike.values() for start in range(0, len(places), size)]


def score_for(ranker: Ranker, members: Sequence[Member], space: Space, row: int, epoch: int) -> Scores:
    """A score for each member, whose need has no hint. Members who are alike are scored together."""
    alike = len({_likeness(need, sight, space) for need, sight in members}) == 1
    if alike and isinstance(ranker, Blend) and _takes_crowds(ranker):
        return _blend(ranker, Crowd([need for need, _ in members], View(space, members[0][1].sees, epoch), row))
    rows = np.array([row])
    return np.array([ranker.rank(need, View(space, sight.sees, epoch), rows).scores[0] for need, sight in members])


def _likeness(need: Need, sight: Sight, space: Space) -> object:
    return sight.of(space), need.vectors is None, need.floor


def _takes_crowds(ranker: Ranker) -> bool:
    """A plug-in is written for one need at a time."""
    return type(ranker) is Blend and all(each.measure in COUNTERPARTS for each in ranker.signals if each.unhinted)


def _blend(blend: Blend, crowd: Crowd) -> Scores:
    log_odds = np.full(len(crowd.needs), UNHINTED_BIAS)
    for signal in blend.signals:
        if signal.unhinted and (values := COUNTERPARTS[signal.measure](crowd)) is not None:
            log_odds += signal.unhinted * values
    relevance, recency = parts_of_score(crowd, log_odds, np.array([need.recency_weight for need in crowd.needs]))
    return relevance + recency
