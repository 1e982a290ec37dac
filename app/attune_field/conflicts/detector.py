"""What a detector is: it is offered pairs of units, and says which of them clash."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from attune_protocol.conflicts import ConflictType, DetectedBy
from attune_protocol.units import MemoryUnit


@dataclass(frozen=True)
class Pair:
    earlier: MemoryUnit
    later: MemoryUnit
    similarity: float | None
    """The best cosine between pieces of their contents. None without an embedder."""


@dataclass(frozen=True)
class Clash:
    type: ConflictType
    detected_by: DetectedBy
    description: str
    """Names what differs, the earlier unit's side first. It quotes both units, so it is as private as they are."""
    confidence: float


class Detector(Protocol):
    @property
    def least_similarity(self) -> float:
        """A neighbour by vector that is less alike than this is not worth offering."""

    def suspects(self, pair: Pair) -> bool:
        """Whether the pair is worth judging. Runs no model, and is asked of every pair on offer."""

    def judge(self, pairs: Sequence[Pair]) -> list[Clash | None]:
        """A verdict for each suspected pair. Blocks, and may be called from several threads."""
