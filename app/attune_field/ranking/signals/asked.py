"""Signals of what the agent asked for: its hint, its role and its interests."""

import re

import numpy as np

from attune_field.index.column import Mask, Scores
from attune_field.index.traits import Trait
from attune_field.ranking.scene import Scene
from attune_field.ranking.signals.signal import listed, quoted

_BY_TIME_ALONE = 0.35
_ON_TOPIC = 0.4
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:what|which) (?:time|day|date|week|month|year))\b", re.IGNORECASE)


def meaning(scene: Scene) -> Scores:
    cosines: Scores = scene.match.content[0]
    return cosines


def why_meaning(scene: Scene, place: int) -> str:
    return f"is {'close' if meaning(scene)[place] > 0.35 else 'somewhat near'} in meaning to your hint"


def intent(scene: Scene) -> Scores:
    cosines: Scores = scene.match.intent[0]
    return cosines


def keywords(scene: Scene) -> Scores:
    coverage: Scores = scene.match.keywords[0]
    return coverage


def why_keywords(scene: Scene, place: int) -> str:
    """Words that touch in the hint are named as one: a compound and its parts, or the pairs of an unspaced script."""
    topic = scene.need.topics[0]
    words = [topic.words[term] for term in scene.matcher.keywords[0].in_row(scene.rows[place])]
    spans = sorted((start, start + len(word)) for word in words if (start := topic.said.find(word)) >= 0)
    runs: list[tuple[int, int]] = []
    for start, end in spans:
        runs.append((runs[-1][0], max(end, runs.pop()[1])) if runs and start < runs[-1][1] else (start, end))
    named = [topic.said[start:end] for start, end in runs] + [word for word in words if word not in topic.said]
    rarest = list(dict.fromkeys(next(each for each in named if word in each) for word in words))[:3]
    return f"mentions {listed([quoted(each) for each in named if each in rarest])}"


def role(scene: Scene) -> Scores:
    return scene.match.role


def why_role(scene: Scene, place: int) -> str:
    return f"bears on your role as {quoted(next(each.text for each in scene.need.topics if each.kind == 'role'))}"


def interests(scene: Scene) -> Scores:
    return scene.match.interest


def why_interests(scene: Scene, place: int) -> str:
    if not (stated := [topic.text for topic in scene.need.topics if topic.kind == "interest"]):
        return why_role(scene, place)
    return f"bears on your interest in {quoted(stated[scene.match.interests[:, place].argmax()])}"


def author(scene: Scene) -> Scores | None:
    if not (named := scene.need.authors):
        return None
    return np.array([named.get(label.author, 0.0) for label in scene.space.labels])[
        scene.space.label_of.values[scene.rows]
    ]


def why_author(scene: Scene, place: int) -> str:
    return f"comes from {scene.author(scene.rows[place])} (named in your hint)"


def date(scene: Scene) -> Scores | None:
    """The right time alone does not make a unit needed."""
    if not (period := scene.need.period):
        return None
    on_topic = np.clip(_BY_TIME_ALONE + scene.match.fit / _ON_TOPIC, _BY_TIME_ALONE, 1)
    timely: Scores = period.nearness(scene.space.happened.values[scene.rows]) * on_topic
    return timely


def tells_when(scene: Scene) -> Mask | None:
    if not _ASKS_WHEN.match(scene.need.topics[0].text):
        return None
    return scene.space.traits.values[scene.rows] & Trait.TELLS_TIME.value > 0
