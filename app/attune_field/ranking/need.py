"""What an agent needs, in the form that a ranker takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from attune_field.index.terms import terms
from attune_field.models.embedder import Vectors

DEFAULT_RECENCY_WEIGHT = 0.2

_HINT_READ = 2000
_INTEREST_READ = 256


@dataclass(frozen=True)
class Topic:
    """One thing that the agent said about itself."""

    kind: Literal["hint", "role", "interest"]
    text: str
    vector: Vectors | None = None
    """None when there is no embedder."""

    @cached_property
    def terms(self) -> list[str]:
        return terms(self.text)


@dataclass(frozen=True)
class Need:
    agent_id: str
    topics: tuple[Topic, ...]
    task_id: str | None
    recency_weight: float

    @classmethod
    def of(
        cls,
        agent_id: str,
        role: str,
        interests: list[str],
        hint: str | None = None,
        task_id: str | None = None,
        recency_weight: float | None = None,
    ) -> Self:
        topics = [
            Topic("hint", (hint or "")[:_HINT_READ]),
            Topic("role", role.replace("_", " ").replace("-", " ").strip() or role),
            *(Topic("interest", interest[:_INTEREST_READ]) for interest in interests),
        ]
        weight = DEFAULT_RECENCY_WEIGHT if recency_weight is None else recency_weight
        return cls(agent_id, tuple(topic for topic in topics if topic.text.strip()), task_id, weight)

    def with_vectors(self, vectors: Vectors) -> Self:
        pairs = zip(self.topics, vectors, strict=True)
        return replace(self, topics=tuple(replace(topic, vector=vector) for topic, vector in pairs))

    @property
    def has_vectors(self) -> bool:
        return self.topics[0].vector is not None
