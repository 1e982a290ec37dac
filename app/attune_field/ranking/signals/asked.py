"""Signals of what the agent asked for: its hint, its role and its interests."""

import re

import numpy as np

from attune_field.index.column import Mask, Scores
from attune_field.index.traits import Trait
from attune_field.ranking.scene import Scene
from attune_field.ranking.signals.signal import listed, quoted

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
    topic = scene.need.topics[0]
    words: list[str] = []
    for term in scene.matcher.keywords[0].in_row(scene.rows[place]):
        # Of a compound and its parts, only the compound.
        if not any(topic.words[term] in word for word in words):
            words = [*(word for word in words if word not in topic.words[term]), topic.words[term]]
    return f"mentions {listed([quoted(word) for word in sorted(words[:3], key=topic.text.find)])}"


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
    return f"comes from {scene.author(scene.rows[place])}, whom your hint names"


def date(scene: Scene) -> Scores | None:
    period = scene.need.period
    return period.nearness(scene.space.happened.values[scene.rows]) if period else None


def tells_when(scene: Scene) -> Mask | None:
    if not _ASKS_WHEN.match(scene.need.topics[0].text):
        return None
    return scene.space.traits.values[scene.rows] & Trait.TELLS_TIME.value > 0
