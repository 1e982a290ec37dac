"""Run the checks against a Field, and say what level it reaches."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from attune_field.conformance import extensions, level0, level1, level2, level3
from attune_field.conformance.checklist import Check
from attune_field.conformance.restart import restart
from attune_field.conformance.survey import survey
from attune_field.conformance.trial import MISSHAPEN, Subject, Trial
from attune_field.conformance.verdicts import NotChecked, Outcome, Verdict
from attune_field.conformance.wire import Refused, Reply, Wire

LEVELS = (level0.checks, level1.checks, level2.checks, level3.checks)
TOP_LEVEL = len(LEVELS) - 1

_WITHOUT_PAYLOADS = ("COORDINATE", "HANDOFF", "SESSION")


@dataclass(frozen=True)
class Result:
    check: Check
    outcome: Outcome
    detail: str | None
    """What was seen, why nothing was, or a note on a pass."""


def checks_up_to(level: int) -> list[Check]:
    """The extensions come with the top level."""
    lists = [*LEVELS[: level + 1], extensions.checks if level == TOP_LEVEL else []]
    return [check for checks in lists for check in checks]


@contextmanager
def reach(url: str, token: str | None, restart_command: str | None = None, patience: float = 20) -> Iterator[Subject]:
    """The Field at this URL. Raises `CannotRun` if there is none that takes the key."""
    with closing(Wire(url, token)) as wire:
        subject = Subject(wire, patience, partial(restart, restart_command, wire) if restart_command else None)
        survey(subject)
        yield subject


def run(check: Check, subject: Subject) -> Result:
    with closing(Trial(subject)) as trial:
        try:
            _expect_checkable(check, subject)
            return Result(check, "pass", check.procedure(trial))
        except Refused as refusal:
            if excuse := _excuse(refusal.reply, subject):
                return Result(check, "not_checked", f"{excuse}: {refusal}")
            return Result(check, "fail", str(refusal))
        except Verdict as verdict:
            return Result(check, verdict.outcome, str(verdict))
        except MISSHAPEN as error:
            return Result(check, "fail", f"an answer has the wrong shape: {error}")


def level_reached(results: Iterable[Result]) -> int | None:
    """The highest level at which, and below which, something passed and nothing failed."""
    outcomes = [(result.check.level, result.outcome) for result in results]
    reached = None
    for level in range(len(LEVELS)):
        if (level, "fail") in outcomes or (level, "pass") not in outcomes:
            break
        reached = level
    return reached


def _expect_checkable(check: Check, subject: Subject) -> None:
    if check.level is None and not subject.extended:
        raise NotChecked("this Field does not have our extensions")
    if subject.authority is not None and subject.authority < check.authority:
        raise NotChecked(f"it takes a key of authority {check.authority}")


def _excuse(reply: Reply, subject: Subject) -> str | None:
    """Why another implementation may refuse a request and still conform."""
    if subject.extended or reply.status >= 500:
        return None
    if reply.request in _WITHOUT_PAYLOADS:
        return "the protocol defines no payload, and this Field does not take ours"
    if reply.status == 403 and reply.code not in ("AGENT_NOT_REGISTERED", "UNSUPPORTED_OPERATION"):
        return "the key lacks the authority"
    return None
