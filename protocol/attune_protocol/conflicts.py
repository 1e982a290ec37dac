"""Conflicts, and DETECT, which reports them."""

from typing import Literal

from pydantic import Field

from attune_protocol.wire import Answer, Name, Payload, absent

ConflictType = Literal["factual", "interpretive", "strategic", "priority"]
ConflictStatus = Literal["detected", "resolving", "resolved", "escalated"]
DetectedBy = Literal["explicit", "semantic", "logical", "temporal"]
Strategy = Literal[
    "last_write_wins", "confidence_weighted", "authority", "evidence_count", "synthesis", "human_escalation", "vote"
]

UNRESOLVED: tuple[ConflictStatus, ...] = ("detected", "resolving", "escalated")


class Resolution(Answer):
    """How a conflict ended."""

    strategy: Strategy | None = Field(default=None, exclude_if=absent)
    """Left out when the conflict ended because one of its units was retired."""
    winner_id: str | None
    rationale: str
    resolved_by: str
    epoch_resolved: int


class Conflict(Answer):
    """Two units that cannot both hold. `unit_a` is the earlier."""

    id: str
    type: ConflictType
    status: ConflictStatus
    unit_a: str
    unit_b: str
    description: str
    detected_by: DetectedBy
    resolution: Resolution | None = Field(default=None, exclude_if=absent)


class ConflictPage(Answer):
    """Unresolved conflicts, oldest first."""

    conflicts: list[Conflict]
    next_cursor: str | None


class ConflictFilter(Payload):
    """An empty list lets everything through."""

    status: list[ConflictStatus] = []
    types: list[ConflictType] = []
    involving_agents: list[Name] = []


class DetectPayload(Payload):
    mode: Literal["check", "scan", "list"]
    target_id: Name | None = None
    """The unit to check. With `list`, only that unit's conflicts are given."""
    filter: ConflictFilter | None = None


class ScanCoverage(Answer):
    units_scanned: int = 0
    new_conflicts_found: int = 0


class DetectAnswer(Answer):
    status: Literal["ok"] = "ok"
    conflicts: list[Conflict]
    scan_coverage: ScanCoverage
