"""What the routes take from a request: the caller, the body, and the address that it was sent to."""

import asyncio
import json
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from attune_field.api.visit import visit_of
from attune_field.node import Node
from attune_field.operations.access import Caller, authenticate
from attune_field.security.screening import screen
from attune_protocol.errors import InvalidEnvelope, TooLarge
from attune_protocol.validation import parse

M = TypeVar("M", bound=BaseModel)


def node_of(connection: HTTPConnection) -> Node:
    node: Node = connection.app.state.node
    return node


def screen_url(connection: HTTPConnection) -> None:
    screen({**connection.query_params, **connection.path_params}, node_of(connection).settings)


def token_of(connection: HTTPConnection) -> str | None:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def caller_of(connection: HTTPConnection) -> Caller:
    caller = admitted(connection, await authenticate(node_of(connection), token_of(connection)))
    screen_url(connection)
    return caller


def admitted(connection: HTTPConnection, caller: Caller) -> Caller:
    """Every door passes its caller through here, once."""
    visit = visit_of(connection.scope)
    visit.key = caller.key
    if not visit.inner:
        caller.charge()
    return caller


Authenticated = Annotated[Caller, Depends(caller_of)]


def base_url(request: Request) -> str:
    return (node_of(request).settings.public_url or str(request.base_url)).rstrip("/")


async def json_body(request: Request) -> Any:
    settings = node_of(request).settings
    try:
        async with asyncio.timeout(settings.receive_timeout_seconds):  # A stalled sender holds a place.
            body = await _body(request)
    except TimeoutError:
        seconds = settings.receive_timeout_seconds
        raise InvalidEnvelope(f"the body did not arrive within {seconds:g} seconds", "Send it again.") from None
    try:
        return json.loads(body)
    except RecursionError:
        raise TooLarge(f"the body is nested more than {settings.max_nesting} deep") from None
    except ValueError as error:
        raise InvalidEnvelope(f"the body is not JSON: {error}") from None


async def _body(request: Request) -> bytearray:
    node, visit, body = node_of(request), visit_of(request.scope), bytearray()

    def make_room(size: int) -> None:
        if size > node.settings.max_body_bytes:
            raise TooLarge(f"the body is over the limit of {node.settings.max_body_bytes} bytes")
        if size > visit.body_bytes and not visit.inner:
            node.capacity.bodies.take(size - visit.body_bytes)
            visit.body_bytes = size

    # All at once where the length is known, or many bodies could each get a part and none the whole.
    make_room(int(request.headers.get("content-length", 0)))
    async for chunk in request.stream():
        make_room(len(body) + len(chunk))
        body += chunk
    return body


async def body_as(model: type[M], request: Request) -> M:
    data = await json_body(request)
    screen(data, node_of(request).settings)
    return parse(model, data)
