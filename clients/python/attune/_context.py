"""The answer to ATTUNE, for the formats that carry whole units."""

from attune._render import render
from attune_protocol.attunement import AttuneAnswer, ScopedUnit
from attune_protocol.units import MemoryUnit


class ContextUnit(ScopedUnit):
    """A unit, and why it was given."""

    memory_unit: MemoryUnit


class Context(AttuneAnswer):
    """What an agent was given."""

    record: list[ContextUnit]  # type: ignore[assignment]  # narrower than the wire's, which allows bare ids

    def render(self) -> str:
        """Prompt text: stale notices, then units with their sources, drafts and disputes marked, fenced as data."""
        return render(self)
