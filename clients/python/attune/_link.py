"""Requests to a Field, with retries."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from attune._backoff import Backoff
from attune._errors import Unreachable, bare_status, closed, refusal, unreachable
from attune_protocol.errors import InvalidPayload, TryLater

A = TypeVar("A", bound=BaseModel)

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Link:
    def __init__(self, http: httpx.AsyncClient, retry_for: float) -> None:
        self._http = http
        self.retry_for = retry_for

    async def request(
        self,
        answer: type[A],
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, Any] | None = None,
        repeatable: bool = True,
    ) -> A:
        """Every try sends the same bytes, and so the same message id.

        A request that is not `repeatable` is tried again only if the Field cannot have carried it out.
        """
        request = self._http.build_request(method, path, params=query, content=None if body is None else encode(body))
        backoff = Backoff(self.retry_for)
        while True:
            try:
                return await self._send(answer, request)
            except TryLater as error:
                if (_in_doubt(error) and not repeatable) or not await backoff.wait(error):
                    raise

    async def _send(self, answer: type[A], request: httpx.Request) -> A:
        if self._http.is_closed:
            raise closed()
        if request.content:
            request.headers["Content-Type"] = "application/json"
        try:
            response = await self._http.send(request)
        except httpx.RequestError as error:
            raise unreachable(self._http.base_url, error) from error
        if not response.is_success:
            raise refusal(response)
        try:
            return answer.model_validate_json(response.content)
        except ValidationError as error:
            raise bare_status(response.url, response.status_code) from error


def _in_doubt(error: TryLater) -> bool:
    return isinstance(error, Unreachable) and not isinstance(error.__cause__, _NEVER_SENT)


def encode(body: object) -> bytes:
    """JSON from any mix of dicts and models. Judging it is left to the Field, so that the rules live in one place."""
    # Escapes would treble the size of some scripts. Only a lone surrogate, which UTF-8 cannot hold, gets one.
    text = json.dumps(body, default=_jsonable, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _jsonable(value: object) -> Any:
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def given(**values: Any) -> dict[str, Any]:
    """Without the arguments that were left out, so that the Field's defaults hold."""
    return {key: value for key, value in values.items() if value is not None}


def segment(id: str) -> str:
    """An id as one part of a path. Dots are escaped too, or an id of `..` would name another route."""
    if not id:
        raise InvalidPayload("id: must not be blank")
    return quote(id, safe="").replace(".", "%2E")
