"""Put a clash into the protocol's terms: its type, how it was detected, and a description."""

import re
import textwrap

from attune_field.conflicts.claims import Claim
from attune_field.conflicts.contrast import Contrast
from attune_field.conflicts.detector import Clash, Pair
from attune_field.conflicts.leads import PLANS, Lead
from attune_field.conflicts.values import Value
from attune_protocol.conflicts import ConflictType, DetectedBy

_QUOTED = 120
_MOST_WORDS_NAMED = 3

_PRIORITY = re.compile(
    r"\b(?:(?:de)?prioriti[sz]\w+|priorit(?:y|ies)|precedence|urgent|focus on|can wait|(?:more|most|less) important"
    r"|matters? (?:more|most|less)|comes? (?:first|before|after))\b",
    re.I,
)
_INTERPRETATION = re.compile(
    r"\b(?:suggests?|indicates?|impl(?:y|ies)|means?(?= that)|appears?|seems?|looks like|reflects?|explain(?:s|ed)"
    r"|caus(?:e|es|ed)|because|due to|driven by|reason|result(?:s|ed) from|stems? from|likely|probably)\b",
    re.I,
)


def clash(pair: Pair, lead: Lead, confidence: float) -> Clash:
    description = _description(lead.contrast)
    if lead.is_assumed:
        description = f"A stated assumption is contradicted. {description}"
    return Clash(_type(pair, lead), _detected_by(pair, lead), description, round(confidence, 3))


def _type(pair: Pair, lead: Lead) -> ConflictType:
    texts = f"{lead.contrast.earlier.text} {lead.contrast.later.text}"
    types = {pair.earlier.type, pair.later.type}
    if _PRIORITY.search(texts):
        return "priority"
    if not lead.is_assumed and types & PLANS and types <= PLANS | {"constraint"}:
        return "strategic"
    if not lead.contrast.clashing and ("synthesis" in types or _INTERPRETATION.search(texts)):
        return "interpretive"
    return "factual"


def _detected_by(pair: Pair, lead: Lead) -> DetectedBy:
    if lead.is_assumed:
        return "logical"
    older, newer = (unit.confidence.score if unit.confidence else None for unit in (pair.earlier, pair.later))
    return "temporal" if older is not None and newer is not None and older > newer else "semantic"


def _description(contrast: Contrast) -> str:
    quoted = " against ".join(_quote(each) for each in (contrast.earlier, contrast.later))
    point = _point(contrast)
    return f"{point}: {quoted}" if point else quoted


def _quote(claim: Claim) -> str:
    return f'"{textwrap.shorten(claim.text, _QUOTED, placeholder="…")}"'


def _point(contrast: Contrast) -> str | None:
    earlier, later = contrast.earlier, contrast.later
    if contrast.clashing:
        one, other = contrast.clashing[0]
        return f"{_figure(one)} against {_figure(other)}{_measured(contrast, one, other)}"
    if contrast.opposed:
        return f"{earlier.words[contrast.opposed[0]]} against {later.words[contrast.opposed[1]]}"
    if contrast.is_denied:
        return "Denied, then affirmed" if earlier.is_denial else "Affirmed, then denied"
    for ones, others in (
        (contrast.only_earlier, contrast.only_later),
        (contrast.only_earlier & earlier.names, contrast.only_later & later.names),
    ):
        if 0 < len(ones) <= _MOST_WORDS_NAMED and 0 < len(others) <= _MOST_WORDS_NAMED:
            return f"{_spelt(ones, earlier)} against {_spelt(others, later)}"
    return None


def _figure(value: Value) -> str:
    if value.side is None:
        return value.text
    upper, lower = ("by", "from") if value.is_moment else ("at most", "at least")
    return f"{upper if value.side == 'upper' else lower} {value.text}"


def _measured(contrast: Contrast, one: Value, other: Value) -> str:
    """The word after either figure, if both claims have it: "CAGR", "brokers"."""
    shared = {contrast.earlier.words[word].lower() for word in contrast.shared}
    following = (
        re.match(r" (\w+)", claim.text[at.end :]) for claim, at in ((contrast.earlier, one), (contrast.later, other))
    )
    return next((found[0] for found in following if found and found[1].lower() in shared), "")


def _spelt(words: set[str], claim: Claim) -> str:
    return " ".join(spelling for word, spelling in claim.words.items() if word in words)
