"""What an agent needs, in the form that a ranker takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, Self

from attune_field.index.terms import spellings
from attune_field.models.embedder import Vectors
from attune_field.ranking.mentions import Period, mentions_in

DEFAULT_RECENCY_WEIGHT = 0.2

_HINT_READ = 2000
_INTEREST_READ = 256
_TERMS_READ = 64


@dataclass(frozen=True)
class Topic:
    """One thing that the agent said about itself."""

    kind: Literal["hint", "role", "interest"]
    text: str
    """What is embedded."""
    said: str = ""
    """A hint as it was given, with the authors and dates that `text` lacks. A unit may state them too."""

    @cached_property
    def words(self) -> dict[str, str]:
        """Its search terms, each with the word that gave it."""
        return dict(list(spellings(self.said or self.text).items())[:_TERMS_READ])


@dataclass(frozen=True)
class Need:
    agent_id: str
    topics: tuple[Topic, ...]
    """The hint if there is one, then the role, then each interest."""
    task_id: str | None = None
    prerequisites: Sequence[str] = ()
    """The tasks that the active one depends on."""
    recency_weight: float = DEFAULT_RECENCY_WEIGHT
    authors: dict[str, float] = field(default_factory=dict)
    period: Period | None = None
    """With `authors`, what the hint named."""
    vectors: Vectors | None = None
    """One for each topic, or None when there is no embedder."""
    floor: float = 0
    """The cosine that this embedder gives to unrelated texts."""

    @classmethod
    def of(cls, agent_id: str, role: str, interests: Iterable[str]) -> Self:
        role = role.replace("_", " ").replace("-", " ").strip() or role
        stated = [Topic("interest", interest[:_INTEREST_READ]) for interest in interests if interest.strip()]
        return cls(agent_id, (Topic("role", role), *stated))

    def with_hint(self, hint: str | None, authors: Iterable[str]) -> Self:
        """`authors` are the agents that it might name."""
        if not (hint := (hint or "").strip()[:_HINT_READ]):
            return self
        found = mentions_in(hint, authors, datetime.now(UTC))
        return replace(
            self, topics=(Topic("hint", found.rest, hint), *self.topics), authors=found.authors, period=found.period
        )

    @property
    def terms(self) -> set[str]:
        return {term for topic in self.topics for term in topic.words}

    @property
    def hint(self) -> Topic | None:
        return self.topics[0] if self.topics[0].kind == "hint" else None
