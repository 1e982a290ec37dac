"""What a subscriber that never reads costs the others."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import uvloop

from benchmarks.load.audience import UNIT_ID, agents, listening, p95, subscribe, work_of
from benchmarks.load.server import HOST, Refused, Server, started
from benchmarks.speed.corpus import Agent, Corpus

_STALLED = Agent("stalled", "auditor", [])
_BACKLOG = 1000
"""More notifications than all the buffers on the way to it hold."""
_TURNS = 4
_WARM_UP = 5


def run(server_url: str, subscribers: int, records: int) -> None:
    audience = agents(subscribers)
    # By default the server would hang up on the stalled reader after half a minute.
    with started(server_url, work_of(audience, subscribers), SEND_TIMEOUT_SECONDS="3600", DETECTION="false") as server:
        server.send("REGISTER", _STALLED.id, {"id": _STALLED.id, "role": _STALLED.role})
        subscriptions = [subscribe(server, _STALLED) for _ in range(_TURNS)]
        server.fill(Corpus().units(subscribers, subscribers + _BACKLOG))
        uvloop.run(_measure(server, audience, subscriptions, max(records // _TURNS, 1)))


async def _measure(server: Server, subscribers: list[Agent], subscriptions: list[Any], records: int) -> None:
    """In turns, so that the machine's noise falls on both alike."""
    first = len(subscribers) + _BACKLOG
    lots = Corpus().batches(first + _WARM_UP, first + _WARM_UP + 2 * _TURNS * records, records)
    without, beside = [], []
    async with listening(server, subscribers) as audience:
        await audience.time(Corpus().units(first, first + _WARM_UP))
        for subscription in subscriptions:
            without.append((await audience.time(next(lots))).delays)
            async with _stalled(server, subscription):
                beside.append((await audience.time(next(lots))).delays)

    overall = [p95([delay for turn in turns for delay in turn]) for turns in (without, beside)]
    for name, turns, figure in zip(("Without", "Beside"), (without, beside), overall, strict=True):
        each = ", ".join(f"{p95(turn) * 1000:.0f}" for turn in turns)
        print(f"{name} a stalled reader, p95 for {len(subscribers)} others: {figure * 1000:.0f} ms (by turn: {each})")
    noise = max(map(p95, without)) / min(map(p95, without))
    print(f"Ratio {overall[1] / overall[0]:.2f}; the turns without it differ by a factor of up to {noise:.2f}")


@asynccontextmanager
async def _stalled(server: Server, subscription: Any) -> AsyncIterator[None]:
    loop = asyncio.get_running_loop()
    with socket.socket() as line:
        # The kernel sizes the server's buffer by the segments, and would else make it megabytes.
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        line.setblocking(False)
        await loop.sock_connect(line, (HOST, server.field.port))
        await loop.sock_sendall(line, server.head("GET", urlsplit(subscription["sse_url"]).path, "Connection: close"))
        await _until_idle(server)
        yield

        # Once its subscription is gone, it gets only what was on the way. Had that been all, nothing was full.
        ended = {"action": "unsubscribe", "subscription": {"id": subscription["subscription_id"]}}
        server.send("SUBSCRIBE", _STALLED.id, ended)
        received = b""
        while chunk := await loop.sock_recv(line, 65536):
            received += chunk
        if not 0 < (count := len(UNIT_ID.findall(received))) < _BACKLOG or b"SUBSCRIPTION_NOT_FOUND" not in received:
            raise Refused(f"the reader was not stalled all the while: {count} notifications were on the way to it")


async def _until_idle(server: Server) -> None:
    while True:
        before = server.cpu_seconds
        await asyncio.sleep(0.5)
        if server.cpu_seconds - before < 0.05:
            return
