"""How use moves a pattern: staged, validated, promoted, and back. Confidence is a moving average of its outcomes."""

from dataclasses import replace
from typing import NamedTuple

from attune_field.store.entries import Track


class Use(NamedTuple):
    went_well: bool
    weight: float
    """How much of the way to 1, or to 0, it takes the confidence."""


SUCCESS = Use(True, 0.15)
RETRIEVAL = Use(True, 0.06)
FAILURE = Use(False, 0.2)

STAGED_CONFIDENCE = 0.5
PROMOTED_CONFIDENCE = 0.8

_VALIDATING_USES = 5
_PROMOTING = 0.85
_STAYS_PROMOTED = 0.5
_STAYS_VALIDATED = 0.3


def after(track: Track, use: Use) -> Track:
    """A use moves it by one stage at most."""
    confidence = track.confidence + use.weight * (use.went_well - track.confidence)
    track = replace(track, confidence=confidence, uses=track.uses + 1, positives=track.positives + use.went_well)
    match track.stage, use.went_well:
        case "staged", True if track.positives >= _VALIDATING_USES and confidence >= _STAYS_VALIDATED:
            return replace(track, stage="validated", expires_at=None)
        case "validated", True if confidence >= _PROMOTING:
            return promoted(track)
        case "promoted", False if confidence < _STAYS_PROMOTED:
            return replace(track, stage="validated")
        case "validated", False if confidence < _STAYS_VALIDATED:
            return replace(track, stage="staged", positives=0)
    return track


def promoted(track: Track) -> Track:
    confidence = max(track.confidence, PROMOTED_CONFIDENCE)
    return replace(track, stage="promoted", confidence=confidence, expires_at=None, was_promoted=True)
