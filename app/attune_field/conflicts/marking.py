"""Where in two units' texts they clash, for a person to see at a glance."""

import re
from typing import Literal, NamedTuple

from attune_field.conflicts.claims import Claim
from attune_field.conflicts.contrast import Contrast
from attune_field.conflicts.leads import leads
from attune_field.conflicts.vocabulary import DENIALS
from attune_protocol.units import MemoryUnit


class Stretch(NamedTuple):
    text: str
    role: Literal["rest", "claim", "clash"]


Marked = list[Stretch]


def mark(earlier: MemoryUnit, later: MemoryUnit) -> tuple[list[Marked], list[Marked]]:
    """For each unit its content, and then each of its assumptions, since the clash may lie in one of those."""
    contrast = next((lead.contrast for lead in leads(earlier, later, None)), None)
    if contrast is None:
        return _marked(earlier, None, []), _marked(later, None, [])
    ones, others = _points(contrast)
    return _marked(earlier, contrast.earlier, ones), _marked(later, contrast.later, others)


def _points(contrast: Contrast) -> tuple[list[str], list[str]]:
    """The figures that differ, else the words that reverse the claim, else all the words that differ."""
    earlier, later = contrast.earlier, contrast.later
    if contrast.clashing:
        return [one.text for one, _ in contrast.clashing], [other.text for _, other in contrast.clashing]
    if contrast.opposed:
        return [earlier.words[contrast.opposed[0]]], [later.words[contrast.opposed[1]]]
    if contrast.is_denied:
        return _denials(earlier), _denials(later)
    return [earlier.words[each] for each in contrast.only_earlier], [later.words[each] for each in contrast.only_later]


def _denials(claim: Claim) -> list[str]:
    return [word for word in re.findall(r"[\w']+", claim.text) if word.lower() in DENIALS or word.endswith("n't")]


def _marked(unit: MemoryUnit, claim: Claim | None, points: list[str]) -> list[Marked]:
    texts = [unit.content, *(unit.confidence.assumptions if unit.confidence else ())]
    return [_split(text, claim, points) for text in texts]


def _split(text: str, claim: Claim | None, points: list[str]) -> Marked:
    if not (found := claim and re.search(_loosely(claim.text), text)):
        return [Stretch(text, "rest")]
    any_point = "|".join(_loosely(each) for each in sorted(points, key=len, reverse=True))
    parts = re.split(rf"(?<![^\W_])({any_point})(?![^\W_])", found[0]) if points else [found[0]]
    within = [Stretch(part, "clash" if place % 2 else "claim") for place, part in enumerate(parts)]
    whole = [Stretch(text[: found.start()], "rest"), *within, Stretch(text[found.end() :], "rest")]
    return [each for each in whole if each.text]


def _loosely(said: str) -> str:
    """A pattern for the text that a claim was read from, which may have had emphasis, curly apostrophes and breaks."""
    spelt = {" ": r"\s[\s`*]*", "'": "['\u2019]"}
    return "[`*]*+".join(spelt.get(each) or re.escape(each) for each in " ".join(said.split()))
