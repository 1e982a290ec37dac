"""The ways in which a check ends other than by passing."""

from typing import ClassVar, Literal

Outcome = Literal["pass", "fail", "deviation", "not_checked"]


class Verdict(Exception):
    """Ends a check. Its message is shown on the check's line."""

    outcome: ClassVar[Outcome]


class Failed(Verdict):
    outcome = "fail"


class Deviation(Verdict):
    """The Field departs from the requirement in a way that Attune Field declares, and meets the rest of it."""

    outcome = "deviation"


class NotChecked(Verdict):
    outcome = "not_checked"


class CannotRun(Exception):
    """There is no Field to check at the URL, or none that takes the key."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def expect_equal(what: str, seen: object, wanted: object) -> None:
    expect(seen == wanted, f"{what} is {seen!r:.200}, not {wanted!r}")
