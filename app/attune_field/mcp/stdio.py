"""MCP over standard input and output. The process is one session, in every version of the protocol."""

import asyncio
import json
import os
import secrets
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, cast

from mcp.server.stdio import stdio_server

from attune import Field
from attune_field.mcp.arguments import wrap_unreadable
from attune_field.mcp.server import build_server
from attune_field.mcp.session import Session, default_agent
from attune_protocol.errors import AttuneError, Unavailable

OpenField = Callable[[], AbstractAsyncContextManager[Field]]

_OPENING_SECONDS = 45
"""How long a call waits for the Field. Hosts give up on a call after a minute."""
_CLOSING_SECONDS = 1


async def serve(open_field: OpenField, agent_id: str | None) -> None:
    """Returns when the input ends, or at SIGINT or SIGTERM."""
    opening = _Opening(open_field, agent_id)
    server = build_server(opening.session)
    try:
        async with stdio_server(stdin=cast(Any, _lines())) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await opening.close()


class _Opening:
    """Opens the Field behind the first requests. If that fails, calls say why, and each tries again."""

    def __init__(self, open_field: OpenField, agent_id: str | None) -> None:
        self._open_field = open_field
        self._agent_id = agent_id
        self._closing = asyncio.Event()
        self._begin()

    def _begin(self) -> None:
        self._opened: asyncio.Future[Session] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold())

    async def session(self) -> Session:
        if self._holder.done():
            self._holder.exception()  # Or asyncio would log it as never retrieved.
            self._begin()
        opened, holder = self._opened, self._holder
        either: list[asyncio.Future[Any]] = [opened, holder]
        await asyncio.wait(either, timeout=_OPENING_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if holder.done():
            holder.result()
        if not opened.done():
            raise Unavailable("the Field is loading its models, which the first start downloads", "Try again soon.")
        return opened.result()

    async def close(self) -> None:
        self._closing.set()
        if not self._opened.done():
            self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _hold(self) -> None:
        async with self._open_field() as field:
            agent_id = self._agent_id or default_agent((await field.status()).key_id)
            session = Session(field, secrets.token_hex(16), agent_id)
            self._opened.set_result(session)
            await self._closing.wait()
            with suppress(AttuneError, TimeoutError):  # What is left expires.
                await asyncio.wait_for(session.end(), _CLOSING_SECONDS)


async def _lines() -> AsyncIterator[str]:
    """The library's own reader blocks a thread that the process would wait for, and so outlives a signal."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def put(line: bytes) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(lines.put_nowait, line)

    def read() -> None:
        # Not `sys.stdin`, whose lock the interpreter needs when it exits.
        with suppress(OSError), os.fdopen(os.dup(sys.stdin.fileno()), "rb") as stdin:
            for line in stdin:
                put(line)
        put(b"")

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one does not wait.
        put(b"")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    threading.Thread(target=read, daemon=True).start()
    while line := (await lines.get()).decode(errors="replace"):
        with suppress(ValueError, RecursionError):  # The library answers what is not JSON.
            if wrap_unreadable(message := json.loads(line)):
                line = json.dumps(message)
        yield line
