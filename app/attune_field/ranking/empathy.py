"""The empathy levels. Below 3 they narrow what is in scope, and above 3 they add to the ranking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from attune_field.index.column import Mask, Rows, Scores
from attune_field.index.space import TYPES
from attune_field.ranking.asking import LOOSELY, SQUARELY, asked_for
from attune_field.ranking.need import Need
from attune_field.ranking.ranker import Explanation, Ranker, Ranking
from attune_field.ranking.scoping import of_tasks, open_questions
from attune_field.ranking.selection import Selector
from attune_field.ranking.view import View
from attune_protocol.empathy import Level

_SYNTHESIS = TYPES.index("synthesis")
_LIFT = 6
"""By how much the odds of what is volunteered are multiplied."""


def at_level(level: int, selector: Selector, upcoming: Sequence[Need]) -> Selector:
    """`upcoming` holds a need for each of the agent's next tasks."""
    if level < Level.PROACTIVE:
        return replace(selector, within=partial(_called_for, level, selector))
    if level > Level.PROACTIVE:
        return replace(selector, ranker=_Volunteering(selector.ranker, upcoming, across=level == Level.SYSTEMS))
    return selector


def _called_for(level: int, selector: Selector, view: View) -> Mask:
    need, questions = selector.need, open_questions(view)
    task = [need.task_id] if need.task_id else []
    asked = view.live & ~questions & of_tasks(view, task) | asked_for(need, view, view.live & ~questions, SQUARELY)
    if level == Level.REACTIVE and "question" not in (selector.scope.types or ()):
        return asked
    tied = view.mask_of(view.space.links.ties(asked, questions).far)
    bearing = tied | of_tasks(view, [*task, *need.prerequisites]) | asked_for(need, view, questions, LOOSELY)
    return asked | questions & bearing


class _Offer(NamedTuple):
    ranking: Ranking
    scores: Scores
    signal: str = ""
    why: str = ""


@dataclass(frozen=True)
class _Volunteering:
    """A row takes the best score that any reason gives it."""

    ranker: Ranker
    upcoming: Sequence[Need]
    across: bool

    def rank(self, need: Need, view: View, rows: Rows, best: int | None = None) -> Ranking:
        plain = self.ranker.rank(need, view, rows, best)
        offers = [_Offer(plain, plain.scores), *self._offers(need, view, rows, best)]
        ranked = np.unique(np.concatenate([offer.ranking.rows for offer in offers]))
        table = np.full((len(offers), len(ranked)), -1.0)
        for line, offer in zip(table, offers, strict=True):
            line[ranked.searchsorted(offer.ranking.rows)] = offer.scores
        winners = table.argmax(axis=0)

        def explain(place: int) -> Explanation:
            ranking, scores, signal, why = offers[winners[place]]
            own = int(np.flatnonzero(ranking.rows == ranked[place])[0])
            said = ranking.explain(own)
            lift = {signal: round(float(scores[own] - ranking.scores[own]), 2)}
            return Explanation(f"{why} {said.reason}", said.signals | lift) if signal else said

        return Ranking(ranked, table.max(axis=0), explain, reserved=winners > 0)

    def _offers(self, need: Need, view: View, rows: Rows, best: int | None) -> Iterator[_Offer]:
        space, among = view.space, view.mask_of(rows)
        wanted = [
            (
                each,
                of_tasks(view, [each.task_id or ""]) | asked_for(each, view, among, SQUARELY),
                ("next_task", f"For your next task, {each.task_id}."),
            )
            for each in self.upcoming
        ]
        if self.across:
            lessons = space.where(lambda label: label.kept_as == "shared") | (space.type.values == _SYNTHESIS)
            wanted.append((need, lessons, ("across_tasks", "A lesson from across tasks.")))
        for each, mask, reason in wanted:
            if len(chosen := np.flatnonzero(mask & among)):
                ranking = self.ranker.rank(each, view, chosen, best)
                yield _Offer(ranking, _LIFT * ranking.scores / (1 + (_LIFT - 1) * ranking.scores), *reason)
