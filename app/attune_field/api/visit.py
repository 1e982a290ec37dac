"""What the layers around a route know of its request."""

from dataclasses import dataclass

from starlette.types import ASGIApp, Receive, Scope, Send

from attune_field.store.keys import Key

_SLOT = "attune.visit"


@dataclass(slots=True)
class Visit:
    inner: bool = False
    """Made by an MCP tool, for a request that has been let in, charged and counted already."""
    key: Key | None = None
    refusal: str | None = None
    """The error's code."""
    body_bytes: int = 0
    """What it has taken of the room for bodies."""


def visit_of(scope: Scope) -> Visit:
    visit: Visit = scope.get(_SLOT) or scope.setdefault(_SLOT, Visit())
    return visit


def from_within(app: ASGIApp) -> ASGIApp:
    async def inner(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, _SLOT: Visit(inner=True)}, receive, send)

    return inner


def is_stream(scope: Scope) -> bool:
    path: str = scope["path"]
    is_sse = scope.get("method") == "GET" and path.startswith("/v1/subscriptions/") and path.endswith("/sse")
    return is_sse or scope["type"] == "websocket"


def is_probe(scope: Scope) -> bool:
    return scope["type"] == "http" and scope["path"] in ("/healthz", "/readyz", "/metrics")
