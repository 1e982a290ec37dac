"""What a demo agent has to say."""

from typing import NamedTuple

from attune import Agent, MemoryUnit, UnitType
from attune_protocol.units import Classification


class Note(NamedTuple):
    type: UnitType
    content: str
    purpose: str
    confidence: float
    reasoning: str
    evidence: tuple[str, ...] = ()
    classification: Classification = "PUBLIC"

    async def by(self, author: Agent, **related: list[MemoryUnit]) -> MemoryUnit:
        """Record it. Each keyword is a type of relation."""
        made = await author.record(
            type=self.type,
            content=self.content,
            intent={"purpose": self.purpose},
            confidence={"score": self.confidence, "reasoning": self.reasoning, "evidence": list(self.evidence)},
            relations=[{"type": type, "target_id": each.id} for type, targets in related.items() for each in targets],
            classification=self.classification,
        )
        return await author.unit(made.memory_unit_id)
