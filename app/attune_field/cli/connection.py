"""How a command reaches a Field, and the options that say which one."""

import logging
from contextlib import AbstractContextManager, suppress
from typing import Annotated

import typer

from attune import Forbidden, NotFound, sync
from attune_protocol.authority import Authority

Url = Annotated[str | None, typer.Option(help="The Field's URL.", show_default="ATTUNE_URL, else the local Field")]
Token = Annotated[str | None, typer.Option(help="A key.", show_default="ATTUNE_TOKEN, else the local Field's")]
Session = Annotated[str | None, typer.Option(help="The session to act in.")]
Presiding = Annotated[
    str | None, typer.Option(help="Who acts.", show_default="cli-operator with a key of authority 10, else cli")
]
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


def preside(field: sync.Field, id: str | None, session: str | None) -> sync.Agent:
    """The agent for a command that inspects or decides. It neither joins `session` nor, by a typo, creates it."""
    return _presiding(field, id).in_session(session)


def _presiding(field: sync.Field, id: str | None) -> sync.Agent:
    if id and any(agent.id == id for agent in field.agents()):
        return act_as(field, id, None)
    try:
        return field.register(id=id or "cli-operator", role="operator", authority=Authority.HUMAN)
    except Forbidden:  # The key has less. Its agent goes by another id, which leaves the operator's free.
        return act_as(field, id or "cli", None)


def session_of_unit(field: sync.Field, id: str) -> str | None:
    """Only a key of authority 10 can look into sessions. Any other has to name one."""
    with suppress(NotFound):
        return field.unit(id).source.session_id
    return None


def session_of_conflict(field: sync.Field, id: str) -> str | None:
    with suppress(NotFound):
        conflict = field.conflict(id)
        return session_of_unit(field, conflict.unit_b) or session_of_unit(field, conflict.unit_a)
    return None
