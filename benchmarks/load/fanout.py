"""How long a RECORD takes to reach many subscribers, against how long it takes by itself."""

import statistics

import uvloop

from benchmarks.load.audience import Audience, agents, listening, p95, work_of
from benchmarks.load.server import Server, started
from benchmarks.speed.corpus import Agent, Corpus
from benchmarks.speed.timing import Times

_WARM_UP = 5


def run(server_url: str, subscribers: int, units: int, records: int) -> None:
    audience = agents(subscribers)
    stored = work_of(audience, max(units, subscribers))
    with started(server_url, stored) as server:
        uvloop.run(_measure(server, audience, len(stored), records))


async def _measure(server: Server, subscribers: list[Agent], stored: int, records: int) -> None:
    """RECORD is timed with nobody listening, before and after, so that the subscribers cannot lower the ratio."""
    fresh = Corpus().units(stored, stored + 2 * _WARM_UP + 2 * records)
    nobody, warming, timed = Audience(server, 0), fresh[: 2 * _WARM_UP], fresh[2 * _WARM_UP :]
    await nobody.time(warming[::2])
    alone = (await nobody.time(timed[0::4])).records
    async with listening(server, subscribers) as audience:
        await audience.time(warming[1::2])
        cpu = server.cpu_seconds
        heard = await audience.time(timed[1::2])
        cpu = server.cpu_seconds - cpu
    alone += (await nobody.time(timed[2::4])).records

    print(f"{len(subscribers)} subscribers, {stored:,} units: all {len(heard.delays):,} notifications arrived, once")
    print(f"RECORD with nobody listening: {Times(alone)}; with all listening: {Times(heard.records)}")
    print(f"From its answer to arrival: {Times(heard.delays)}")
    print(f"The event loop's CPU time for a notification, RECORD included: {cpu / len(heard.delays) * 1e6:.0f} µs")
    ratio = p95(heard.delays) / statistics.median(alone)
    print(f"p95 of arrival over the median RECORD with nobody listening: {ratio:.1f}")
