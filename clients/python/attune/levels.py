"""The five empathy levels as classes. A level says how much ATTUNE volunteers to an agent."""

from typing import Any, ClassVar, Protocol, TypeVar

from attune_protocol.empathy import Level

__all__ = ["Level1Reactive", "Level2Guided", "Level3Proactive", "Level4Anticipatory", "Level5Systems"]

_R_co = TypeVar("_R_co", covariant=True)


class _Tunable(Protocol[_R_co]):
    def empathy(self, level: int | None = None) -> _R_co: ...


class _EmpathyLevel:
    level_number: ClassVar[int]
    level_name: ClassVar[str]
    description: ClassVar[str]

    def __init_subclass__(cls, level: Level | None = None) -> None:
        if level:
            cls.level_number, cls.level_name, cls.description = level.value, level.name.title(), level.description

    @classmethod
    def apply(cls, memory: _Tunable[_R_co]) -> _R_co:
        """Make this the level of a `UnifiedMemory`'s or a `Memories`' agent. With the async SDK, await the result."""
        return memory.empathy(cls.level_number)

    @classmethod
    def scope(cls, **rest: Any) -> dict[str, Any]:
        """A scope for one ATTUNE at this level, whatever the agent's own is."""
        return {**rest, "empathy_level": cls.level_number}


class Level1Reactive(_EmpathyLevel, level=Level.REACTIVE):
    """Only what the hint or the task asks for."""


class Level2Guided(_EmpathyLevel, level=Level.GUIDED):
    """Adds the open questions that bear on it."""


class Level3Proactive(_EmpathyLevel, level=Level.PROACTIVE):
    """Adds what the role and the interests call for. This is the default."""


class Level4Anticipatory(_EmpathyLevel, level=Level.ANTICIPATORY):
    """Adds context for the agent's next tasks."""


class Level5Systems(_EmpathyLevel, level=Level.SYSTEMS):
    """Adds promoted patterns and syntheses from across tasks."""
