"""The five empathy levels: how much the Field volunteers to an agent. Each adds to those below it."""

from enum import IntEnum
from typing import Annotated

from pydantic import Field


class Level(IntEnum):
    REACTIVE = 1
    GUIDED = 2
    PROACTIVE = 3
    ANTICIPATORY = 4
    SYSTEMS = 5

    @property
    def description(self) -> str:
        return f"ATTUNE gives {_GIVES[self]}."


_GIVES = {
    Level.REACTIVE: "only what the hint or the task asks for",
    Level.GUIDED: "what the hint or the task asks for, and the open questions that bear on it",
    Level.PROACTIVE: "what the hint, the task, the role and the interests call for",
    Level.ANTICIPATORY: "all that the agent's work calls for, and context for its next tasks",
    Level.SYSTEMS: "all that the agent's work and next tasks call for, and patterns and syntheses from across tasks",
}

DEFAULT_LEVEL = Level.PROACTIVE

EmpathyLevel = Annotated[int, Field(ge=1, le=5, strict=True)]
