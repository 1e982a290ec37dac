"""The built-in signals that count without a hint, measured for a whole crowd at once.

Each gives what its namesake gives for each need alone, and a test holds it to that.
"""

from collections.abc import Callable
from itertools import chain

import numpy as np

from attune_field.index.column import Mask, Scores
from attune_field.index.space import NO_ROW, NO_TASK
from attune_field.index.vectors import Probes
from attune_field.ranking.crowd import Crowd
from attune_field.ranking.groundwork import rare_among
from attune_field.ranking.match import above
from attune_field.ranking.need import Need
from attune_field.ranking.signals import asked, context, merit, work


def neighbours(crowd: Crowd) -> Scores | None:
    if (crowd.neighbours == NO_ROW).all():
        return None
    return context.gain(crowd.fit, crowd.fit_of(crowd.neighbours[:, 0]).max(axis=0))


def setting(crowd: Crowd) -> Scores:
    total = crowd.fit_of(crowd.neighbours[:, 0]).sum(axis=0)
    return context.drift(crowd.fit, total, (crowd.neighbours != NO_ROW).sum(axis=0))


def relations(crowd: Crowd) -> Scores | None:
    if not len(lent := crowd.fit_of(crowd.ties.far)):
        return None
    return context.lent_by_ties(crowd.fit, lent.max(axis=0, initial=0), lent.sum(axis=0), np.array([len(lent)]))


def task(crowd: Crowd) -> Scores:
    tasks, its_task = crowd.space.tasks, int(crowd.space.task.values[crowd.row])

    def nearness(need: Need) -> float:
        if not need.task_id:
            return 0
        if tasks.get(need.task_id) == its_task:
            return 1
        return work.PREREQUISITE * (its_task in map(tasks.get, need.prerequisites))

    return np.array([nearness(need) for need in crowd.needs], np.float32)


def own_links(crowd: Crowd) -> Scores | None:
    if not crowd.own_work:
        return None
    return _of_workers(crowd, np.isin(crowd.authors[list(crowd.own_work)], crowd.space.author.values[crowd.ties.far]))


def own_tasks(crowd: Crowd) -> Scores | None:
    space, view = crowd.space, crowd.view
    if not crowd.own_work or (its_task := space.task.values[crowd.row]) == NO_TASK:
        return None
    written = np.bincount(
        space.author.values[view.live & (space.task.values == its_task)], minlength=len(space.authors)
    )
    return _of_workers(crowd, written[crowd.authors[list(crowd.own_work)]] / max(view.task_sizes[its_task], 1))


def own_words(crowd: Crowd) -> Scores | None:
    if not crowd.own_work:
        return None
    said = [set(chain.from_iterable(latest.values())) for latest in crowd.own_work.values()]
    terms, postings, worth = rare_among(set[str]().union(*said), crowd.view)
    held = {terms[place]: float(worth[place]) for place in postings.terms[postings.rows == crowd.row].tolist()}
    shared = [sum(held[term] for term in sorted(each.intersection(held))) for each in said]
    return _of_workers(crowd, work.telling(np.array(shared, np.float32)))


def own_topics(crowd: Crowd) -> Scores | None:
    vectors, need = crowd.space.vectors, crowd.needs[0]
    if not crowd.own_work or vectors is None or need.vectors is None:
        return None
    counts = np.array([len(latest) for latest in crowd.own_work.values()])
    gists = Probes(vectors.gists(np.array(list(chain.from_iterable(crowd.own_work.values())))))
    nearest = np.maximum.reduceat(vectors.to_content(gists, crowd.rows)[:, 0], counts.cumsum() - counts)
    return _of_workers(crowd, above(need.floor, nearest))


def _of_workers(crowd: Crowd, values: Scores | Mask) -> Scores:
    """0 for those who are not in `own_work`."""
    spread = np.zeros(len(crowd.needs))
    spread[list(crowd.own_work)] = values
    return spread


COUNTERPARTS: dict[object, Callable[[Crowd], Scores | None]] = {
    asked.role: lambda crowd: crowd.role,
    asked.interests: lambda crowd: crowd.interest,
    context.neighbours: neighbours,
    context.setting: setting,
    context.relations: relations,
    work.task: task,
    work.own_links: own_links,
    work.own_tasks: own_tasks,
    work.own_words: own_words,
    work.own_topics: own_topics,
    **{each: each for each in (merit.type, merit.confidence, merit.linked, merit.substance, merit.diversity)},
}
"""By the measure of a signal."""
