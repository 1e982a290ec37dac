"""Signals of the agent's own work: its task, and what it has recorded."""

import math

import numpy as np

from attune_field.index.column import Mask, Scores
from attune_field.index.space import NO_TASK
from attune_field.index.vectors import Probes
from attune_field.ranking.match import above
from attune_field.ranking.scene import Scene
from attune_field.ranking.signals.signal import quoted

_PREREQUISITE = 0.6
_TERMS_THAT_TELL = 4


def task(scene: Scene) -> Scores | None:
    need, tasks = scene.need, scene.space.tasks
    if not need.task_id:
        return None
    found = scene.space.task.values[scene.rows]
    earlier = np.isin(found, [tasks[each] for each in need.prerequisites if each in tasks])
    nearness: Scores = np.maximum(found == tasks.get(need.task_id, -1), _PREREQUISITE * earlier)
    return nearness


def why_task(scene: Scene, place: int) -> str:
    if scene.space.task.values[scene.rows[place]] == scene.space.tasks.get(scene.need.task_id):
        return f"belongs to your active task {quoted(scene.need.task_id or '')}"
    return "belongs to a task that yours depends on"


def own_links(scene: Scene) -> Mask | None:
    if not _has_recorded(scene):
        return None
    linked = np.zeros(len(scene.rows), np.bool_)
    linked[scene.ties.near[scene.own[scene.ties.far]]] = True
    return linked & _of_others(scene)


def own_tasks(scene: Scene) -> Scores | None:
    """How much of the unit's task the agent wrote."""
    if not _has_recorded(scene):
        return None
    column, sizes = scene.space.task.values, scene.view.task_sizes
    written = np.bincount(column[scene.own], minlength=len(sizes))
    written[NO_TASK] = 0
    return (written / np.maximum(sizes, 1))[column[scene.rows]] * _of_others(scene)


def own_words(scene: Scene) -> Scores | None:
    """Names and rare words that the unit has in common with the agent's latest."""
    if not _has_recorded(scene):
        return None
    own = scene.own_terms
    shared = np.bincount(own.postings.rows, own.rarity[own.postings.terms], len(scene.space))[scene.rows]
    rarest = math.log(scene.view.count + 2)
    return -np.expm1(-shared / rarest / _TERMS_THAT_TELL) * _of_others(scene)


def own_topics(scene: Scene) -> Scores | None:
    """How near in meaning it is to one of the agent's latest units."""
    vectors = scene.matcher.vectors
    if vectors is None or not scene.latest_own:
        return None
    nearest = vectors.to_content(Probes(vectors.gists(np.array(list(scene.latest_own)))), scene.rows).max(axis=0)
    return above(scene.need.floor, nearest) * _of_others(scene)


def _has_recorded(scene: Scene) -> bool:
    return bool(scene.latest_own)


def _of_others(scene: Scene) -> Mask:
    return ~scene.own[scene.rows]
