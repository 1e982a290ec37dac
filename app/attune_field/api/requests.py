"""What the routes take from a request: the caller, the body, and the address that it was sent to."""

import json
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel
from starlette.requests import HTTPConnection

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
    caller = await authenticate(node_of(connection), token_of(connection))
    screen_url(connection)
    return caller


Authenticated = Annotated[Caller, Depends(caller_of)]


def base_url(request: Request) -> str:
    return (node_of(request).settings.public_url or str(request.base_url)).rstrip("/")


async def json_body(request: Request) -> Any:
    settings = node_of(request).settings
    too_large = TooLarge(f"the body is over the limit of {settings.max_body_bytes} bytes")
    if int(request.headers.get("content-length", 0)) > settings.max_body_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > settings.max_body_bytes:
            raise too_large
    try:
        return json.loads(body)
    except RecursionError:
        raise TooLarge(f"the body is nested more than {settings.max_nesting} deep") from None
    except ValueError as error:
        raise InvalidEnvelope(f"the body is not JSON: {error}") from None


async def body_as(model: type[M], request: Request) -> M:
    data = await json_body(request)
    screen(data, node_of(request).settings)
    return parse(model, data)
