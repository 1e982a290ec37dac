"""`attune tasks`: who is doing what."""

from typing import Annotated

import typer

from attune import Task
from attune_field.cli.connection import AsJson, Presiding, Session, Token, Url, connect, preside
from attune_field.cli.output import print_json, print_table


def tasks(
    assignee: Annotated[str | None, typer.Option(help="Only the tasks of this agent.")] = None,
    agent: Presiding = None,
    session: Session = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show a session's tasks, oldest first."""
    with connect(url, token) as field:
        found = preside(field, agent, session).tasks.list(assignee=assignee)
    if as_json:
        print_json({"tasks": found})
        return
    rows = [(task.id, task.state, _holder(task), ", ".join(task.depends_on), task.title) for task in found]
    print_table(["id", "state", "assignee", "after", "title"], rows)


def _holder(task: Task) -> str:
    if task.handoff and task.handoff.status == "offered":
        return f"{task.assignee}, offered to {task.handoff.to_agent}"
    return task.assignee or ""
