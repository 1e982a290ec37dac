"""`attune watch`: print events as they happen."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Annotated, cast, get_args
from uuid import uuid4

import typer

from attune import AttuneError, EventName, Notification, Transport
from attune_field.cli.connection import AsJson, Session, Token, Url, act_as, connect
from attune_field.cli.output import fail, notices, one_line, print_json, print_line
from attune_field.cli.signals import interrupt_on_sigterm
from attune_field.cli.views import notification_view


def watch(
    event: Annotated[
        list[str] | None, typer.Option(help="An event's name. May be repeated.", show_default="all")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="See what this agent is told, stale notices included.")] = None,
    role: Annotated[str | None, typer.Option(help="The role to score events for.", show_default="observer")] = None,
    interest: Annotated[list[str] | None, typer.Option(help="An interest to score for. May be repeated.")] = None,
    min_relevance: Annotated[float | None, typer.Option(help="The lowest score to show, from 0 to 1.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many events.")] = None,
    transport: Annotated[Transport, typer.Option(help="How events are pushed.")] = "websocket",
    session: Session = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Print events as they happen, until Ctrl-C. With --json, one object a line."""
    if agent and (role or interest):
        fail("--agent is scored by its own role and interests, so give neither --role nor --interest")
    interrupt_on_sigterm()
    events = cast("list[EventName]", event or list(get_args(EventName)))
    with connect(url, token) as field, ExitStack() as leaving:
        if agent:
            watcher = act_as(field, agent, session)
        else:
            # An agent of its own, so that watchers neither share interests nor change those of a working agent.
            id = f"watch-{uuid4().hex[:8]}"
            watcher = field.register(id=id, role=role or "observer", interests=interest, session_id=session)
            leaving.callback(_if_possible, watcher.deregister)
        stream = watcher.subscribe(events=events, min_relevance=min_relevance, transport=transport)
        leaving.callback(_if_possible, stream.unsubscribe)
        notices.print("Watching. Ctrl-C stops.")
        # From here on an outage is waited out, and silence would look like a quiet field.
        logging.getLogger("attune").setLevel(logging.WARNING)
        for notification in islice(stream, count):
            (print_json if as_json else _show)(notification)


def _show(notification: Notification) -> None:
    subject = notification.conflict_id or notification.memory_unit_id or notification.task_id
    print_line(notification_view(notification), "  ", one_line(subject or "", "dim"))


def _if_possible(tidy: Callable[[], object]) -> None:
    """The Field may be gone, or the key revoked, and that must not hide why the watch ended."""
    with suppress(AttuneError):
        tidy()
