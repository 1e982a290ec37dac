"""One thing that was looked at."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "info", "warning", "fault"]
    """With a fault the Field does not start, does not work as it was set to, or gives a secret away."""
    message: str
    fix: str | None = None
