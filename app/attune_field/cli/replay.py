"""`attune replay` and `attune why`: how something came about."""

from typing import Annotated

import typer

from attune import Depth, ReplayEvent, TargetType, sync
from attune_field.cli.connection import (
    AsJson,
    Presiding,
    Session,
    Token,
    Url,
    connect,
    preside,
    session_of_conflict,
    session_of_unit,
)
from attune_field.cli.output import one_line, print_json, print_line
from attune_field.cli.provenance import tree_lines


def replay(
    target_type: Annotated[TargetType, typer.Argument(help="The kind of thing to replay.")],
    target_id: Annotated[str, typer.Argument(help="Its id.")],
    depth: Annotated[Depth, typer.Option(help="No timeline, one step from the target, or all the way.")] = "detailed",
    agent: Presiding = None,
    session: Session = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show how something came about, event by event. It can be a unit, decision, conflict, task or session."""
    with connect(url, token) as field:
        auditor = preside(field, agent, session or _session_of(field, target_type, target_id))
        replayed = auditor.replay(target_type, target_id, depth=depth)
    if as_json:
        print_json(replayed)
        return
    for event in replayed.timeline:
        _show(event)
    print_line(one_line(replayed.summary, "bold"))


def why(
    unit_id: Annotated[str, typer.Argument(help="The unit to explain.")],
    agent: Presiding = None,
    session: Session = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show what led to a unit. That is what it rests on, what its author was served, and what was disputed."""
    with connect(url, token) as field:
        auditor = preside(field, agent, session or session_of_unit(field, unit_id))
        replayed = auditor.replay("memory_unit", unit_id, depth="full_trace")
    if as_json:
        print_json(replayed)
        return
    for line in tree_lines(replayed.timeline, unit_id):
        print_line(line)


def _session_of(field: sync.Field, target_type: TargetType, id: str) -> str | None:
    match target_type:
        case "memory_unit" | "decision":
            return session_of_unit(field, id)
        case "conflict":
            return session_of_conflict(field, id)
        case "session":
            return id
        case "task":  # Its id is unique only within a session.
            return None


def _show(event: ReplayEvent) -> None:
    subject = event.conflict_id or event.memory_unit_id or event.task_id or ""
    kind = one_line(event.event_type, "magenta")
    kind.pad_right(max(18 - len(kind), 0))
    print_line(f"{event.epoch:>6}  ", kind, "  ", one_line(event.description), "  ", one_line(subject, "dim"))
