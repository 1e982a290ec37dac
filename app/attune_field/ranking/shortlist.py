"""In a large space, find quickly the few hundred rows that are worth scoring."""

from functools import reduce

import numpy as np

from attune_field.index.column import Mask, Rows, largest
from attune_field.index.space import NO_ROW, TYPES
from attune_field.ranking.match import Matcher
from attune_field.ranking.need import Need
from attune_field.ranking.scene import neighbours_of
from attune_field.ranking.scoping import of_tasks
from attune_field.ranking.view import View

SCORED_WHOLE = 1000
"""Up to so many rows are all scored."""

_LEAST = 30
_BY_MEANING = 6
_BY_KEYWORD = 2


def shortlist(matcher: Matcher, rows: Rows, best: int) -> Rows:
    if len(rows) <= max(SCORED_WHOLE, 2 * best):
        return rows
    view, count = matcher.view, max(_LEAST, 2 * best)
    asked = view.mask_of(rows)
    seeds = best_matches(matcher, view.live, count)
    around = neighbours_of(view, seeds)
    found = [seeds, around[around != NO_ROW], view.space.links.ties(view.mask_of(seeds), asked).far, rows[-best:]]
    for among in narrower(matcher.need, view, asked):
        found.append(best_matches(matcher, among, count))
    return np.flatnonzero(view.mask_of(np.concatenate([*found, rules(matcher.need, view, asked)[-_LEAST:]])) & asked)


def narrower(need: Need, view: View, asked: Mask) -> list[Mask]:
    """Sets of rows whose best must be heard, even if the space as a whole has many better matches."""
    space = view.space
    sets = [asked] if 2 * np.count_nonzero(asked) < view.count else []
    if need.task_id:
        sets.append(asked & of_tasks(view, [need.task_id, *need.prerequisites]))
    if need.authors:
        sets.append(asked & space.where(lambda label: label.author in need.authors))
    if need.period:
        sets.append(asked & need.period.around(space.happened.values))
    return sets


def rules(need: Need, view: View, asked: Mask) -> Rows:
    """Directives, and the constraints of the active task."""
    space = view.space
    found = space.type.values == TYPES.index("human_directive")
    if (task := space.tasks.get(need.task_id)) and need.task_id:
        found |= (space.type.values == TYPES.index("constraint")) & (space.task.values == task)
    return np.flatnonzero(found & asked)


def best_matches(matcher: Matcher, among: Mask, count: int) -> Rows:
    if np.count_nonzero(among) <= count * _BY_MEANING:
        rough = np.flatnonzero(among)
    else:
        leading = matcher.keywords[: 1 if matcher.need.hint else None]
        holders = np.flatnonzero(matcher.view.mask_of(np.concatenate([each.postings.rows for each in leading])) & among)
        found = [holders[largest(reduce(np.maximum, (each.rough[holders] for each in leading)), count * _BY_KEYWORD)]]
        if matcher.vectors and (asked := matcher.leading):
            found.append(matcher.vectors.roughly_nearest(asked, among, max(count, count * _BY_MEANING // len(asked))))
        rough = np.flatnonzero(matcher.view.mask_of(np.concatenate(found)))
    if len(rough) <= count:
        return rough
    return rough[np.argsort(matcher.fit(rough), kind="stable")[-count:]]
