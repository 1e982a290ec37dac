"""Signals of the agent's own work: its task, and what it has recorded."""

import numpy as np

from attune_field.index.column import Mask, Scores
from attune_field.ranking.match import above
from attune_field.ranking.scene import Scene
from attune_field.ranking.signals.signal import quoted

PREREQUISITE = 0.6
_TERMS_THAT_TELL = 4


def task(scene: Scene) -> Scores | None:
    need, tasks = scene.need, scene.space.tasks
    if not need.task_id:
        return None
    nearness = np.zeros(len(tasks), np.float32)
    nearness[[tasks[each] for each in need.prerequisites if each in tasks]] = PREREQUISITE
    if need.task_id in tasks:
        nearness[tasks[need.task_id]] = 1
    return nearness.take(scene.space.task.values[scene.rows])


def why_task(scene: Scene, place: int) -> str:
    if scene.space.task.values[scene.rows[place]] == scene.space.tasks.get(scene.need.task_id):
        return f"belongs to your active task {quoted(scene.need.task_id or '')}"
    return "belongs to a task that yours depends on"


def own_links(scene: Scene) -> Mask | None:
    if not scene.own:
        return None
    linked = np.zeros(len(scene.rows), np.bool_)
    linked[scene.ties.near[scene.own.rows[scene.ties.far]]] = True
    linked[scene.own.rows[scene.rows]] = False
    return linked


def own_tasks(scene: Scene) -> Scores | None:
    return _of_others(scene, scene.own.task_shares[scene.space.task.values[scene.rows]]) if scene.own else None


def own_words(scene: Scene) -> Scores | None:
    return _of_others(scene, telling(scene.own.shared_terms[scene.rows])) if scene.own else None


def telling(shared_terms: Scores) -> Scores:
    return -np.expm1(shared_terms / -_TERMS_THAT_TELL)


def own_topics(scene: Scene) -> Scores | None:
    """How near in meaning it is to one of the agent's latest units."""
    if not (scene.own and scene.own.gists and scene.matcher.vectors):
        return None
    nearest = scene.matcher.vectors.to_content(scene.own.gists, scene.rows).max(axis=0)
    return _of_others(scene, above(scene.need.floor, nearest))


def _of_others(scene: Scene, values: Scores) -> Scores:
    return np.where(scene.own.rows[scene.rows], 0, values) if scene.own else values
