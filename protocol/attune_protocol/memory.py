"""The two tiers of memory: working values that expire, and entries that last. All of it is ours."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from attune_protocol.authority import AuthorityLevel
from attune_protocol.empathy import EmpathyLevel
from attune_protocol.units import Classification, UnitStatus
from attune_protocol.wire import Answer, Flag, Name, Payload, Share, Text, Warned, absent

DEFAULT_TTL_SECONDS = 3600

Stage = Literal["staged", "validated", "promoted"]
Key = Annotated[Text, Field(max_length=1024)]
Seconds = Annotated[float, Field(gt=0, le=10**9, strict=True)]
Limit = Annotated[int, Field(ge=1, le=1000, strict=True)]


class Asking(Payload):
    """Whose memory is meant."""

    agent_id: Name | None = None
    """A new id is reserved for the key, and needs no REGISTER. Without it the key acts for itself."""
    authority: AuthorityLevel | None = None
    """For this call, at most the key's. The default is the agent's, or without one the key's."""


class Repeatable(Asking):
    request_id: Name | None = None
    """A request that is sent again under the same id gets its first answer."""


class Scoped(Asking):
    scope: Annotated[str, Field(max_length=256)] = ""
    """Keeps one agent's sets of working values apart."""


class WorkingKey(Scoped):
    key: Key


class Stash(WorkingKey):
    value: JsonValue
    ttl_seconds: Seconds = DEFAULT_TTL_SECONDS


class StashAnswer(Warned):
    expires_at: datetime


class WorkingValue(Answer):
    found: bool
    value: JsonValue = None
    expires_at: datetime | None = None


class WorkingKeys(Answer):
    keys: list[str]


class Discard(Repeatable, Scoped):
    key: Key | None = None
    """Without it, the whole scope."""
    everyone: Flag = False
    """Every scope of every agent. It takes authority 8."""


class DiscardAnswer(Answer):
    discarded: int


class Classifying(Repeatable):
    classification: Classification | None = None
    auto_classify: Flag = True
    """Whether a pattern that is given no class gets one from what it says, or is PUBLIC.

    Promotion asks anew, unless the pattern was staged with a class or has been shared before.
    """


class Remember(Classifying):
    """A lasting entry: a pattern if it has a `pattern_type`, else a note under a key."""

    value: JsonValue
    """Text, or any other JSON value."""
    key: Key | None = None
    """The entry takes the place of its author's last one under this key."""
    pattern_type: Name | None = None
    name: str | None = None
    description: str | None = None
    metadata: dict[str, JsonValue] = {}
    confidence: Share | None = None
    """Where a pattern's starts. The default is 0.5, or 0.8 if it is promoted."""
    promoted: Flag = False
    """Skip staging."""
    ttl_seconds: Seconds | None = None
    """How long a pattern may stay staged. The default is for ever."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.pattern_type is None and (self.key is None or self.promoted or self.ttl_seconds):
            raise ValueError("pattern_type: required, unless this is a note with a key and no stage")
        if self.key is None and (self.value is None or not str(self.value).strip()):
            raise ValueError("value: must not be blank")
        return self


class Removed(Answer):
    type: str
    count: int


class Sanitization(Answer):
    """What was taken out before the entry was stored."""

    pii_removed: list[Removed] = []
    credentials_masked: list[Removed] = []


class EntryState(Answer):
    """All of an entry but its text."""

    id: str
    """That of its unit."""
    author: str
    created_at: datetime
    classification: Classification
    classified_because: str
    encrypted: bool
    retention_days: float | None
    """After how long a retention rule purges it."""
    sanitization: Sanitization
    stage: Stage | None
    """This and `confidence` are null for a note."""
    confidence: float | None
    uses: int
    expires_at: datetime | None


class Entry(EntryState):
    key: str | None
    value: JsonValue
    pattern_type: str | None
    name: str | None
    description: str | None
    metadata: dict[str, JsonValue]
    status: UnitStatus
    score: float | None = Field(default=None, exclude_if=absent)
    """In a search with a query: from 0 to 1."""


class Naming(Repeatable):
    """One entry: by its id, or by a key of the caller's own. With both, the key is tried first."""

    id: Name | None = None
    key: Key | None = None

    @model_validator(mode="after")
    def _check_named(self) -> Self:
        if self.id is None and self.key is None:
            raise ValueError("id: required when there is no key")
        return self


class Recall(Naming):
    check_permissions: Flag = True
    """If false, the key's authority counts in place of the agent's."""


class Recalled(Answer):
    entry: Entry | None


class Search(Asking):
    query: str | None = None
    """Without it, the newest come first, and the list pages."""
    kind: Literal["pattern", "note"] | None = None
    pattern_type: str | None = None
    classifications: list[Classification] | None = None
    stages: list[Stage] | None = None
    limit: Limit = 10
    cursor: str | None = None


class EntryPage(Answer):
    entries: list[Entry]
    next_cursor: str | None = None


class Promote(Classifying):
    id: Name


class Outcome(Repeatable):
    id: Name
    success: Flag


class ForgetAnswer(Answer):
    erased: int
    """Under a key, the earlier values count too."""


class Empathy(Asking):
    level: EmpathyLevel | None = None
    """Without it, nothing changes."""


class EmpathyAnswer(Answer):
    level: int
    name: str
    description: str


class MemoryStatus(Answer):
    """The counts are of what the caller may see."""

    store: Literal["sqlite", "postgres"]
    redis: Literal["connected", "unreachable", "none"]
    ranking: Literal["hybrid", "keyword"]
    working: int
    notes: int
    patterns: int
    by_stage: dict[str, int]
    by_classification: dict[str, int]
    """This and `by_stage` count patterns."""
