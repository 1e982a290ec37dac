"""`attune compact`: archive, summarize or purge units."""

import sys
from typing import Annotated

import typer

from attune import CompactAnswer, CompactFilter, CompactStrategy
from attune_field.cli.connection import AsJson, Presiding, Token, Url, connect, preside, session_of_unit
from attune_field.cli.output import fail, notices, one_line, print_outcome
from attune_protocol.validation import parse


def compact(
    strategy: Annotated[CompactStrategy, typer.Argument(help="What to do with the units. A purge is for good.")],
    unit: Annotated[list[str] | None, typer.Option(help="Only this unit. May be repeated.")] = None,
    author: Annotated[str | None, typer.Option(help="Only the units of this agent.")] = None,
    type: Annotated[list[str] | None, typer.Option(help="Only units of this type. May be repeated.")] = None,
    status: Annotated[list[str] | None, typer.Option(help="Only units with this status. May be repeated.")] = None,
    older_than: Annotated[int | None, typer.Option(metavar="EPOCHS", help="Only units older than this.")] = None,
    session: Annotated[str | None, typer.Option(help="Only the units of this session.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why. It outlasts a purge, so quote nothing.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Purge without asking.")] = False,
    agent: Presiding = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Archive, summarize or purge units. It takes those that meet every condition given."""
    conditions = {"unit_ids": unit or None, "agent_id": author, "types": type, "status": status}
    filter = parse(CompactFilter, conditions | {"max_age_epochs": older_than, "session_id": session})
    with connect(url, token) as field:
        if strategy == "purge" and not yes:
            _confirm(field.status().field, filter)
        where = session or (session_of_unit(field, unit[0]) if unit else None)
        # A purge reaches the whole field from outside all sessions.
        compactor = preside(field, agent, None if strategy == "purge" else where)
        done = compactor.compact(strategy, filter=filter, reason=reason)
    print_outcome(done, _outcome(strategy, done), as_json)


def _confirm(field: str, filter: CompactFilter) -> None:
    conditions = filter.model_dump_json(exclude_none=True)
    notices.print(one_line(f"This erases, for good, every unit of the field {field} that meets {conditions}."))
    notices.print("Purge them? [y/N] ", end="")
    answer = sys.stdin.readline()
    if not (sys.stdin.isatty() and answer.endswith("\n")):
        notices.line()
    if answer.strip().lower() not in ("y", "yes"):
        fail("nothing was purged. In a script, give --yes")


def _outcome(strategy: CompactStrategy, done: CompactAnswer) -> str:
    units = f"{done.units_affected} unit{'' if done.units_affected == 1 else 's'}"
    match strategy:
        case "archive":
            return f"Archived {units}."
        case "purge":
            return f"Purged {units}, and erased {done.storage_reclaimed_bytes} bytes."
        case "summarize":
            more = " More are left: run it again." if done.has_more else ""
            return f"Summarized {units} in {done.synthesis_units_created}.{more}"
