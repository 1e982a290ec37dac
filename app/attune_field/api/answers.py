"""Render answers, and every failure in the protocol's one shape."""

import asyncio
import logging
import traceback
from typing import Any, cast, get_args

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sse_starlette.sse import SendTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from attune_field.api.visit import visit_of
from attune_protocol import errors
from attune_protocol.envelope import Operation
from attune_protocol.validation import describe

logger = logging.getLogger(__name__)


def render(answer: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, media_type="application/json")


def as_refusal(error: Exception) -> errors.AttuneError:
    match error:
        case errors.AttuneError():
            return error
        case RequestValidationError():
            faults = ({**fault, "loc": fault["loc"][1:]} for fault in error.errors()[:5])
            return errors.InvalidPayload("; ".join(describe(cast(Any, fault)) for fault in faults))
        case HTTPException(status_code=404):
            return errors.NotFound("there is no such route", "See /docs.")
        case HTTPException():
            refusal = errors.UnsupportedOperation(error.detail, "See /docs.")
            refusal.http_status = error.status_code
            return refusal
        case ClientDisconnect():
            return errors.InvalidEnvelope("the body was cut short")
    # The place, but not the message, which may quote a unit.
    logger.error("Unexpected %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return errors.InternalError("the Field failed unexpectedly; its log says where")


async def refuse(request: HTTPConnection, error: Exception) -> Response:
    refusal = as_refusal(error)
    visit_of(request.scope).refusal = refusal.code
    headers = dict(getattr(error, "headers", None) or {})
    if isinstance(refusal, errors.TryLater):
        headers["Retry-After"] = str(refusal.retry_after)
    if isinstance(refusal, errors.Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    route = request.scope["path"].removeprefix("/v1/").partition("/")[0].upper()
    return render(refusal.body(route if route in get_args(Operation) else None), refusal.http_status, headers)


class LastResort:
    """Answers an unexpected error. Starlette's own handler would raise it again, into the server's log."""

    def __init__(self, app: ASGIApp, *, in_process: bool) -> None:
        self._app = app
        # The server cancels a request that outlasts its shutdown. In process, it is the caller who cancels.
        self._answered = (Exception,) if in_process else (Exception, asyncio.CancelledError)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def watched(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await self._app(scope, receive, watched)
        except SendTimeoutError:  # An SSE reader has stalled, and will resume.
            return
        except self._answered as error:
            if scope["type"] != "http" or started:
                raise
            cause = error if isinstance(error, Exception) else errors.Unavailable("the Field is stopping")
            await (await refuse(Request(scope), cause))(scope, receive, send)
