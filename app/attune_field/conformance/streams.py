"""Listen to a subscription, over a WebSocket or server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx
from httpx_sse import aconnect_sse
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from attune_field.conformance.trial import Subject
from attune_field.conformance.verdicts import Failed, NotChecked
from attune_field.conformance.wire import Body, Wire, parse

_OVER_HTTP = {"ws": "http", "wss": "https"}


def stream_urls(subscribed: Body) -> list[str]:
    """The protocol says that the answer has a URL, and not under which key."""
    schemes = ("ws://", "wss://", "http://", "https://")
    return [value for value in subscribed.values() if isinstance(value, str) and value.startswith(schemes)]


def listen(subject: Subject, url: str, cause: Callable[[], str]) -> list[Body]:
    """Open the stream, call `cause`, and give the notifications up to one about the unit whose id it returns."""
    if (origin := _origin(httpx.URL(url))) != _origin(subject.wire.url):
        raise NotChecked(f"the stream is at {origin}, and the key goes to no address but the one given")
    return asyncio.run(_listen(subject, url, cause))


def _origin(url: httpx.URL) -> str:
    return f"{_OVER_HTTP.get(url.scheme, url.scheme)}://{url.netloc.decode()}"


async def _listen(subject: Subject, url: str, cause: Callable[[], str]) -> list[Body]:
    name, opener = ("WebSocket", _websocket) if url.startswith("ws") else ("SSE stream", _sse)
    heard = []
    try:
        async with opener(subject.wire, url) as frames:
            unit_id = await asyncio.to_thread(cause)
            async with asyncio.timeout(subject.patience):
                async for text in frames:
                    if "event" in (frame := parse(text)):
                        heard.append(frame)
                        if frame.get("memory_unit_id") == unit_id:
                            return heard
    except TimeoutError:
        raise Failed(f"the {name} said nothing of a new unit within {subject.patience:g} s") from None
    except (WebSocketException, httpx.HTTPError, OSError, EOFError) as error:
        raise Failed(f"the {name} broke: {str(error) or type(error).__name__}") from error
    raise Failed(f"the {name} ended before it told of a new unit")


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Follow none, since the key would go along."""
        return exc


@asynccontextmanager
async def _websocket(wire: Wire, url: str) -> AsyncIterator[AsyncIterator[str | bytes]]:
    headers = wire.credentials
    async with _Direct(url, additional_headers=headers, proxy=None if wire.loopback else True) as socket:
        yield aiter(socket)


@asynccontextmanager
async def _sse(wire: Wire, url: str) -> AsyncIterator[AsyncIterator[str | bytes]]:
    async with (
        httpx.AsyncClient(headers=wire.credentials, timeout=30, trust_env=not wire.loopback) as http,
        aconnect_sse(http, "GET", url) as source,
    ):
        source.response.raise_for_status()
        yield (event.data async for event in source.aiter_sse())
