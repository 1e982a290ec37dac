"""Signals of a unit's context. A good match lends to what is next to it or tied to it."""

import numpy as np

from attune_field.index.column import Rows, Scores
from attune_field.index.space import NO_ROW
from attune_field.index.traits import Trait
from attune_field.ranking.scene import Scene

# In the order of `Scene.neighbours`.
_REACH = np.array([[0.7], [0.6], [0.5], [0.25]], np.float32)
_REPLY = 0.6
"""What follows a question gets so much more from it."""
_SMALL_TASK = 40
_PULL = 0.8


def thread(scene: Scene) -> Scores | None:
    if not scene.in_thread.any():
        return None
    lent = scene.fit[scene.neighbours] * scene.in_thread
    asked = scene.space.traits.values[scene.neighbours[0]] & Trait.ASKS.value > 0
    best: Scores = np.maximum((lent * _REACH).max(axis=0), lent[0] * (_REACH[0] + _REPLY) * asked)
    return best


def passage(scene: Scene) -> Scores | None:
    """The hint's words may be spread over a thread."""
    if not scene.in_thread.any():
        return None
    hint = scene.matcher.keywords[0]
    own = hint.held(scene.rows)
    around = np.bitwise_or.reduce(hint.held(scene.neighbours) * scene.in_thread, axis=0)
    return hint.share_of(own | around) * scene.in_thread.any(axis=0)


def neighbours(scene: Scene) -> Scores | None:
    if (scene.neighbours == NO_ROW).all():
        return None
    return gain(scene.match.fit, scene.fit[scene.neighbours].max(axis=0))


def setting(scene: Scene) -> Scores:
    return drift(scene.match.fit, scene.fit[scene.neighbours].sum(axis=0), (scene.neighbours != NO_ROW).sum(axis=0))


def task_words(scene: Scene) -> Scores | None:
    """A large task holds every word, and so counts for less."""
    coverage, tasks = scene.matcher.groundwork.task_coverage, scene.space.task.values[scene.rows]
    if coverage is None:
        return None
    covered: Scores = coverage[tasks] * _SMALL_TASK / np.maximum(scene.view.task_sizes[tasks], _SMALL_TASK)
    return covered


def relations(scene: Scene) -> Scores | None:
    near, far = scene.ties
    if not len(near):
        return None
    best, total = np.zeros((2, len(scene.rows)), np.float32)
    np.maximum.at(best, near, scene.fit[far])
    np.add.at(total, near, scene.fit[far])
    return lent_by_ties(scene.match.fit, best, total, np.bincount(near, minlength=len(best)))


def why_relations(scene: Scene, place: int) -> str:
    tied = scene.ties.far[scene.ties.near == place]
    label = scene.space.label(tied[scene.fit[tied].argmax()])
    return f"is linked to {label.author}'s {label.type.replace('_', ' ')} on the matter"


def lent_by_ties(fit: Scores, best: Scores, total: Scores, count: Rows) -> Scores:
    """A unit whose every tie is off the matter is likely to be so too."""
    lent: Scores = np.add(gain(fit, best), _PULL * drift(fit, total, count))
    return lent


def drift(fit: Scores, total: Scores, count: Rows) -> Scores:
    """From a row's own fit to the mean of it and `count` others."""
    return (total + fit) / (count + 1) - fit


def gain(fit: Scores, lent: Scores) -> Scores:
    return np.maximum(lent - fit, 0)
