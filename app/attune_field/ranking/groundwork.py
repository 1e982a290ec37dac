"""What can be worked out for a whole space before the need has its vectors, and so while the model is making them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from attune_field.index.column import Mask, Scores
from attune_field.index.keywords import Postings
from attune_field.index.space import NO_TASK
from attune_field.index.vectors import Probes
from attune_field.ranking.keywords import KeywordMatch, rarity
from attune_field.ranking.need import Need
from attune_field.ranking.view import View

_RARE = 200


@dataclass(frozen=True)
class OwnWork:
    """What the agent itself has recorded."""

    rows: Mask
    task_shares: Scores
    """For each task, how much of it the agent wrote."""
    shared_terms: Scores
    """For each row, how many rare terms it has in common with the agent's latest units. A commoner one counts less."""
    gists: Probes | None
    """The vectors of those latest units."""


class Groundwork:
    def __init__(self, need: Need, view: View) -> None:
        self.keywords = [KeywordMatch(view, list(topic.words)) for topic in need.topics]
        self.own = _own_work(need.agent_id, view)
        self.task_coverage = _task_coverage(self.keywords[0], view) if need.hint else None

    @classmethod
    def of(cls, need: Need, view: View) -> Self:
        key = (cls, need.agent_id, need.topics)
        found: Self = view.memo.get(key) or view.memo.setdefault(key, cls(need, view))
        return found


def latest_of(agent_id: str, view: View) -> dict[int, list[str]]:
    """The agent's latest rows that are live, with the terms of each."""
    return {row: terms for row, terms in view.space.latest_terms.get(agent_id, ()) if view.live[row]}


def rare_among(terms: set[str], view: View) -> tuple[list[str], Postings, Scores]:
    """The rare ones, where they are, and what it is worth to share each."""
    rare = view.space.keywords.rare(sorted(terms), view.filter, _RARE)
    postings = view.space.keywords.find(rare, view.filter)
    return rare, postings, rarity(view, postings, rare) / math.log(view.count + 2)


def _own_work(agent_id: str, view: View) -> OwnWork | None:
    space = view.space
    if not (latest := latest_of(agent_id, view)):
        return None
    rows = space.by(agent_id) & view.live
    written = np.bincount(space.task.values[np.flatnonzero(rows)], minlength=len(view.task_sizes))
    written[NO_TASK] = 0
    _, postings, worth = rare_among(set[str]().union(*latest.values()), view)
    shared = np.zeros(len(space), np.float32)
    np.add.at(shared, postings.rows, worth[postings.terms])
    gists = Probes(space.vectors.gists(np.array(list(latest)))) if space.vectors else None
    return OwnWork(rows, written / np.maximum(view.task_sizes, 1), shared, gists)


def _task_coverage(hint: KeywordMatch, view: View) -> Scores:
    """For each task, how much of the hint is somewhere in it."""
    held = np.zeros((len(view.space.tasks), len(hint.terms)), np.float32)
    held[view.space.task.values[hint.postings.rows], hint.postings.terms] = 1
    held[NO_TASK] = 0
    covered: Scores = np.einsum("tw,w->t", held, hint.shares)
    return covered
