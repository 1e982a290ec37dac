"""Signals of a unit's merit, whoever asks. Each is 0 for an ordinary unit."""

import numpy as np

from attune_field.index.column import Scores
from attune_field.index.space import TYPES
from attune_field.ranking.scene import Surroundings
from attune_protocol.units import UnitType

_BY_TYPE: dict[UnitType, float] = {
    "human_directive": 1.5,
    "decision": 1,
    "constraint": 1,
    "correction": 1,
    "contradiction": 0.5,
    "synthesis": 0.5,
    "observation": -0.8,
    "intention": -0.8,
    "question": -1.5,
}
_TYPE_WORTH = np.array([_BY_TYPE.get(each, 0) for each in TYPES], np.float32)
_USUAL_CONFIDENCE = 0.75
_DRAFT = -2.5
_ENOUGH_TERMS = 30


def type(scene: Surroundings) -> Scores:
    return _TYPE_WORTH[scene.space.type.values[scene.rows]]


def confidence(scene: Surroundings) -> Scores:
    """A draft comes below any committed unit."""
    stated = scene.space.confidence.values[scene.rows] - _USUAL_CONFIDENCE
    return np.where(scene.space.draft.values[scene.rows], _DRAFT, stated)


def linked(scene: Surroundings) -> Scores:
    """Routine notes stand alone, while what matters is built on and builds on others."""
    return np.log1p(np.bincount(scene.ties.near, minlength=len(scene.rows)))


def substance(scene: Surroundings) -> Scores:
    """A very short text is near in meaning to many hints, and answers few."""
    return np.minimum(np.log((scene.space.keywords.lengths.values[scene.rows] + 1) / _ENOUGH_TERMS), 0)


def diversity(scene: Surroundings) -> Scores:
    """An author who has said less than the others gets a hearing, and one who floods the space gives way."""
    said = scene.view.author_counts
    quietness: Scores = 1 / max(int(np.count_nonzero(said)), 1) - said[scene.space.author.values[scene.rows]] / max(
        scene.view.count, 1
    )
    return quietness
