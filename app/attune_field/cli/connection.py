"""How a command reaches a Field, and the options that say which one."""

import logging
from contextlib import AbstractContextManager
from typing import Annotated

import typer

from attune import sync

Url = Annotated[str | None, typer.Option(help="The Field's URL.", show_default="ATTUNE_URL, else the local Field")]
Token = Annotated[str | None, typer.Option(help="A key.", show_default="ATTUNE_TOKEN, else the local Field's")]
Session = Annotated[str | None, typer.Option(help="The session to act in.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Someone is waiting at a prompt, and would rather be told soon that the Field is down.
_RETRY_SECONDS = 2


def connect(url: str | None, token: str | None) -> AbstractContextManager[sync.Field]:
    # The SDK warns of each outage, which would say a failure twice.
    logging.getLogger("attune").setLevel(logging.ERROR)
    return sync.connect(url, token=token, retry_for=_RETRY_SECONDS)


def act_as(
    field: sync.Field, id: str, session: str | None, role: str | None = None, authority: int | None = None
) -> sync.Agent:
    """Register an agent. One that exists keeps its interests, and its role and authority unless they are given."""
    known = next((agent for agent in field.agents() if agent.id == id), None)
    if known is None:
        return field.register(id=id, role=role or id, authority=authority, session_id=session)
    return field.register(
        id=id,
        role=role or known.role,
        interests=known.interests,
        authority=known.authority if authority is None else authority,
        session_id=session,
    )
