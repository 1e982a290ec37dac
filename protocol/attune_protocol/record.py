"""RECORD: add a unit."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from attune_protocol.errors import ErrorBody, InvalidPayload, MissingConfidence
from attune_protocol.units import Classification, Confidence, Intent, Mode, Relation, UnitType
from attune_protocol.wire import Answer, Payload, Text, Warned, absent


class RecordPayload(Payload):
    """A unit as its author gives it. The Field adds `id`, `epoch`, `source` and `status`."""

    mode: Mode | None = None
    """By default a unit is committed if it has confidence, else a draft."""
    type: UnitType
    content: Text
    intent: Intent
    confidence: Confidence | None = None
    relations: list[Relation] = []
    occurred_at: datetime | None = None
    """When the thing happened, in ISO 8601. No offset means UTC."""
    classification: Classification = "PUBLIC"

    @property
    def committed(self) -> bool:
        return self.mode == "committed" if self.mode else self.confidence is not None

    @field_validator("occurred_at", mode="before")
    @classmethod
    def _read_time(cls, value: Any) -> datetime | None:
        if value is None:
            return None
        try:
            moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("must be an ISO 8601 date or time, such as 2026-03-01T10:30:00Z") from None

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.committed:
            if self.confidence is None or self.confidence.score is None:
                raise MissingConfidence("confidence.score: required in a committed unit")
            if self.confidence.reasoning is None:
                raise MissingConfidence("confidence.reasoning: required in a committed unit")
        elif any(relation.type in ("contradicts", "supersedes") for relation in self.relations):
            raise InvalidPayload(
                "relations: a draft may neither contradict nor supersede", "Add confidence to commit the unit."
            )
        return self


class RecordAnswer(Warned):
    status: Literal["accepted"] = "accepted"
    memory_unit_id: str
    epoch: int
    conflicts_detected: list[str]
    conflict_detection: Literal["deferred"] | None = Field(default=None, exclude_if=absent)
    """Set when the search for conflicts goes on after this answer."""


class Batch(Payload):
    """RECORD envelopes. Each is accepted or refused by itself."""

    messages: list[Any]


class BatchAnswer(Answer):
    results: list[Annotated[RecordAnswer | ErrorBody, Field(union_mode="left_to_right")]]
    """One for each message, in order."""
