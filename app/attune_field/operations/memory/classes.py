"""Which class an entry gets when it is stored, and when it is promoted."""

from collections import Counter
from typing import Any, NamedTuple

from attune_field.operations.memory.kept import Kept
from attune_field.security.classification import classify
from attune_protocol.memory import Promote, Remember, Sanitization
from attune_protocol.units import Classification

_AS_ASKED = "Its class was given."


class Choice(NamedTuple):
    classification: Classification
    because: str


UNCLASSIFIED = Choice("PUBLIC", "No class was given.")


def at_storing(request: Remember, texts: Any, removed: Sanitization) -> Choice:
    if request.classification:
        return Choice(request.classification, _AS_ASKED)
    return _judged(texts, removed) if request.pattern_type and request.auto_classify else UNCLASSIFIED


def at_promotion(request: Promote, kept: Kept) -> Choice:
    """What storing it as promoted would have chosen, unless it was given a class or has been shared under one."""
    unit, details = kept.unit, kept.entry.details
    present = Choice(unit.classification, details.classified_because)
    if request.classification:
        return Choice(request.classification, _AS_ASKED)
    if present.because == _AS_ASKED or kept.entry.track.was_promoted:
        return present
    if not request.auto_classify:
        return UNCLASSIFIED
    if present != UNCLASSIFIED:
        return present
    texts = [kept.value, unit.pattern_type, details.key, details.name, details.description, details.metadata]
    return _judged(texts, details.sanitization)


def _judged(texts: Any, removed: Sanitization) -> Choice:
    pii = Counter({each.type: each.count for each in removed.pii_removed})
    credentials = Counter({each.type: each.count for each in removed.credentials_masked})
    return Choice(*classify(texts, pii, credentials))
