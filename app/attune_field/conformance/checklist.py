"""A check, and the list that a module of checks fills."""

from collections.abc import Callable
from dataclasses import dataclass

from attune_field.conformance.trial import Trial

Procedure = Callable[[Trial], str | None]
"""Passes by returning, with a note if the pass needs one. Any other outcome is a `Verdict` that it raises."""


@dataclass(frozen=True)
class Check:
    level: int | None
    """None for an extension."""
    number: int
    requirement: str
    procedure: Procedure
    authority: int
    """The least that the key must have."""
    ours: str | None
    """What it takes from Attune Field, where the protocol defines nothing."""

    @property
    def id(self) -> str:
        return f"{'X' if self.level is None else self.level}.{self.number}"


class Checklist(list[Check]):
    def __init__(self, level: int | None) -> None:
        self.level = level

    def add(
        self, number: int, requirement: str, *, authority: int = 4, ours: str | None = None
    ) -> Callable[[Procedure], Procedure]:
        def register(procedure: Procedure) -> Procedure:
            self.append(Check(self.level, number, requirement, procedure, authority, ours))
            return procedure

        return register
