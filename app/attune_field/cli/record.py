"""`attune record`: add a unit."""

import sys
from typing import Annotated, get_args

import typer

from attune import RecordAnswer, UnitType
from attune_field.cli.connection import AsJson, Session, Token, Url, act_as, connect
from attune_field.cli.output import fail, notices, one_line, print_json, print_line
from attune_protocol.units import RelationType


def record(
    content: Annotated[str, typer.Argument(help="What to record.", show_default="standard input")] = "-",
    *,
    purpose: Annotated[str, typer.Option(help="Why it is being recorded.")],
    type: Annotated[UnitType, typer.Option(help="The kind of unit.")] = "finding",
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1. Without it the unit is a draft.")] = None,
    reasoning: Annotated[str | None, typer.Option(help="The grounds for the confidence.")] = None,
    evidence: Annotated[list[str] | None, typer.Option(help="A source. May be repeated.")] = None,
    relation: Annotated[
        list[str] | None, typer.Option(help="TYPE:UNIT_ID, as in supersedes:ID. May be repeated.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="The task that it belongs to.")] = None,
    agent: Annotated[str, typer.Option(help="The author.")] = "cli",
    role: Annotated[str | None, typer.Option(help="The author's role.", show_default="as it is, else its id")] = None,
    authority: Annotated[int | None, typer.Option(help="The author's authority. A human_directive takes 10.")] = None,
    session: Session = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Record a unit, and print its id."""
    if confidence is not None and not reasoning:
        fail("--confidence needs --reasoning. Without either, the unit is a draft")
    relations = [_relation(each) for each in relation or []]
    grounds = {"score": confidence, "reasoning": reasoning, "evidence": evidence or []}
    text = _standard_input() if content == "-" else content
    with connect(url, token) as field:
        made = act_as(field, agent, session, role, authority).record(
            type=type,
            content=text,
            intent={"purpose": purpose, "task_id": task},
            mode="draft" if confidence is None else "committed",
            confidence=grounds if confidence is not None or reasoning or evidence else None,
            relations=relations,
        )
    (print_json if as_json else _show)(made)


def _standard_input() -> str:
    if sys.stdin.isatty():
        notices.print("Type the content, then Ctrl-D.")
    try:
        return sys.stdin.buffer.read().decode("utf-8").removesuffix("\n")
    except UnicodeDecodeError as error:
        fail(f"standard input is not UTF-8, at byte {error.start}")


def _relation(text: str) -> dict[str, str]:
    type, _, target_id = text.partition(":")
    if not target_id or type not in get_args(RelationType):
        fail(f"--relation takes TYPE:UNIT_ID, where TYPE is one of {', '.join(get_args(RelationType))}")
    return {"type": type, "target_id": target_id}


def _show(made: RecordAnswer) -> None:
    """The id stands alone on standard output, for `$(attune record ...)`."""
    print_line(one_line(made.memory_unit_id))
    for conflict_id in made.conflicts_detected:
        notices.print(one_line(f"opened conflict {conflict_id}"))
    for warning in made.warnings:
        notices.print(one_line(f"warning: {warning.message}"))
