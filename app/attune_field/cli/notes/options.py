"""What the user says of a file, and what a reader makes of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from attune_protocol.units import Classification, UnitType

Format = Literal["jsonl", "json", "csv", "markdown"]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Options:
    format: Format | None = None
    encoding: str | None = None
    content_column: str | None = None
    date_order: DateOrder | None = None
    type: UnitType | None = None
    purpose: str | None = None
    confidence: float | None = None
    classification: Classification | None = None


class Unreadable(Exception):
    """No note can be had from the file."""


@dataclass(frozen=True)
class Row:
    place: str
    """Such as "line 7"."""
    values: dict[str, Any] = field(default_factory=dict)
    """By the names that the file gives them."""
    under: str = ""
    """The headings above it."""


@dataclass(frozen=True)
class Fault:
    place: str
    message: str


@dataclass(frozen=True)
class Remark:
    """Something of the file was passed over, which the user should know."""

    message: str


Found = Row | Fault | Remark
