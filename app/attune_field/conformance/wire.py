"""HTTP to a Field. The protocol fixes no statuses, so a refusal is known by its status or by its body."""

import json
import time
from dataclasses import dataclass
from typing import Any, NoReturn

import httpx

from attune_field.conformance.verdicts import Failed, expect

_TIMEOUT_SECONDS = 30
_RATE_LIMIT_TRIES = 5


class Body(dict[str, Any]):
    """A JSON object from the Field. To read a key that it lacks fails the check."""

    def __missing__(self, key: str) -> NoReturn:
        raise Failed(f"{key!r} is missing from {json.dumps(self):.200}")

    def expect_keys(self, *keys: str) -> None:
        for key in keys:
            self[key]


class NoAnswer(Failed):
    """The request did not get through, or its answer did not come back."""


class Refused(Failed):
    """The Field refused a request that it should have served."""

    def __init__(self, reply: "Reply") -> None:
        super().__init__(f"{reply.request} was answered with {reply}")
        self.reply = reply


@dataclass(frozen=True)
class Reply:
    request: str
    """The operation, or else the method and path."""
    response: httpx.Response
    body: Body
    """Empty unless the answer is a JSON object."""

    def __str__(self) -> str:
        said = f"{self.code}: {self.body.get('message')}" if self.code else self.response.text
        return f"HTTP {self.status} {said:.200}"

    @property
    def status(self) -> int:
        return self.response.status_code

    @property
    def code(self) -> object:
        return self.body.get("code")

    @property
    def served(self) -> bool:
        return self.response.is_success and not self.code and self.body.get("status") != "rejected"

    def answer(self) -> Body:
        if not (self.served and self.body):
            raise Refused(self)
        return self.body

    def expect_refusal(self, what: str, code: str | None = None) -> None:
        expect(not self.served, f"{what} was accepted")
        expect(self.status < 500, f"{what} broke the Field: {self}")
        named = code is None or code == self.code or code in str(self.body.get("rejection_reason"))
        expect(named, f"{what} should give {code}, and gave {self}")


class Wire:
    """Requests to one URL. Redirects are not followed, so the key goes nowhere else."""

    def __init__(self, url: str, token: str | None) -> None:
        self.url = httpx.URL(url)
        self.credentials = {"Authorization": f"Bearer {token}"} if token else {}
        self.loopback = self.url.host in ("127.0.0.1", "::1", "localhost")
        # An idle connection is dropped before a server would, so that no request races with its closing.
        limits = httpx.Limits(keepalive_expiry=1)
        self._http = httpx.Client(base_url=url, timeout=_TIMEOUT_SECONDS, limits=limits, trust_env=not self.loopback)

    def close(self) -> None:
        self._http.close()

    def send(self, operation: str, message: object, credentials: dict[str, str] | None = None) -> Reply:
        return self._request(operation, "POST", f"/v1/{operation.lower()}", credentials, json=message)

    def post(self, path: str, body: object) -> Reply:
        return self._request(f"POST {path}", "POST", path, None, json=body)

    def exchange(self, method: str, path: str, headers: dict[str, str], body: object = None) -> Reply:
        """With the key, and more headers."""
        return self._request(f"{method} {path}", method, path, self.credentials | headers, json=body)

    def get(self, path: str, credentials: dict[str, str] | None = None, **query: str) -> Reply:
        return self._request(f"GET {path}", "GET", path, credentials, params=query)

    def _request(self, name: str, method: str, path: str, credentials: dict[str, str] | None, **parts: Any) -> Reply:
        headers = self.credentials if credentials is None else credentials
        for _ in range(_RATE_LIMIT_TRIES):
            try:
                response = self._http.request(method, path, headers=headers, **parts)
            except httpx.RequestError as error:
                raise NoAnswer(f"{name} got no answer: {str(error) or type(error).__name__}") from error
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                break
            wait = response.headers.get("Retry-After", "")
            time.sleep(min(int(wait), 60) if wait.isdecimal() else 1)
        return Reply(name, response, parse(response.content))


def parse(text: str | bytes) -> Body:
    """The protocol's text puts an answer in an envelope and its examples do not, so either is taken."""
    try:
        body = json.loads(text, object_hook=Body)
    except ValueError:
        return Body()
    if isinstance(body, Body) and body.get("protocol") == "akashik":
        body = body.get("payload", body)
    return body if isinstance(body, Body) else Body()
