"""Heartbeats. A lease is time, so these tests do have to let some pass."""

import asyncio
import json
import time

import httpx
import pytest

import attune
from attune._field import open_field
from tests.support.process import PATIENCE

LEASE = 1.5


class Wire(httpx.AsyncHTTPTransport):
    """Notes each heartbeat's agent, session and task. The first `swallow` of them hang, and never reach the Field."""

    def __init__(self):
        super().__init__()
        self.beats = asyncio.Queue()
        self.swallow = 0

    async def handle_async_request(self, request):
        message = json.loads(request.content or "{}")
        if message.get("payload", {}).get("action") != "heartbeat":
            return await super().handle_async_request(request)
        if self.swallow:
            self.swallow -= 1
            await asyncio.Event().wait()
        response = await super().handle_async_request(request)
        self.beats.put_nowait((message["agent_id"], message["session_id"], message["payload"].get("task_id")))
        return response

    async def take(self, count):
        async with asyncio.timeout(PATIENCE):
            return [await self.beats.get() for _ in range(count)]

    async def over_a_lease(self):
        """After a pause for the heartbeat that learns of a loss, all those of a while."""
        await asyncio.sleep(LEASE * 2 / 3)
        await self.take(self.beats.qsize())
        await asyncio.sleep(LEASE * 2 / 3)
        return set(await self.take(self.beats.qsize()))


@pytest.fixture
def wire():
    return Wire()


@pytest.fixture
async def field(sqlite_node, token, wire):
    http = httpx.AsyncClient(transport=wire, base_url=sqlite_node.url, headers={"Authorization": f"Bearer {token}"})
    async with open_field(http, opener=None, retry_for=30) as field:
        yield field


async def claim(agent, *task_ids, lease=LEASE):
    for task_id in task_ids:
        await agent.tasks.create(task_id)
        await agent.tasks.claim(task_id, lease_seconds=lease)


async def test_a_task_outlives_its_lease_and_a_pause_of_its_session(wire, writer):
    inside = writer.in_session((await writer.sessions.create("deal")).id)
    await claim(inside, "report")
    await inside.sessions.pause()
    await inside.tasks.heartbeat("report")
    assert await wire.take(3) == [("writer", "deal", "report")] * 3
    await inside.sessions.resume()
    await wire.take(4)
    assert (await inside.tasks.get("report")).assignee == "writer"


async def test_heartbeats_end_with_the_hold_and_only_a_loss_is_logged(wire, field, writer, reader, caplog):
    await claim(writer, "kept", "failed", "handed", "lost")
    await writer.tasks.create("only assigned", assignee="writer")
    await writer.tasks.fail("failed")
    await writer.tasks.offer("handed", to_agent="reader")
    await reader.tasks.accept("handed")
    await reader.tasks.start("handed", lease_seconds=LEASE)
    await (await field.register(id="boss", role="boss", authority=8)).tasks.cancel("lost")
    assert await wire.over_a_lease() == {("writer", None, "kept"), ("reader", None, "handed")}
    [warning] = caplog.messages
    assert "no longer holds task 'lost'" in warning


async def test_a_heartbeat_does_not_bring_a_removed_agent_back(wire, field, writer):
    await claim(writer, "report")
    await (await field.register(id="boss", role="boss", authority=8)).deregister("writer")
    assert await wire.over_a_lease() == set()
    assert [agent.id for agent in await field.agents()] == ["boss"]


async def test_a_heartbeat_that_hangs_does_not_cost_the_task(wire, writer):
    wire.swallow = 1
    await claim(writer, "report", lease=3)
    await wire.take(2)
    assert (await writer.tasks.get("report")).assignee == "writer"


async def test_heartbeats_end_with_the_connection_and_a_restarted_agent_takes_them_up(sqlite_node, token, wire, writer):
    before = asyncio.all_tasks()
    async with attune.connect(sqlite_node.url, token=token) as earlier:
        await claim(await earlier.register(id="writer", role="researcher"), "report", lease=60)
    assert asyncio.all_tasks() == before
    await writer.tasks.heartbeat(lease_seconds=LEASE)
    assert await wire.take(2) == [("writer", None, None), ("writer", None, "report")]


def test_the_twin_sends_heartbeats_while_its_caller_computes(sqlite_node, token):
    with attune.sync.connect(sqlite_node.url, token=token) as field:
        tasks = field.register(id="worker", role="worker").tasks
        tasks.claim(tasks.create("report").id, lease_seconds=LEASE)
        first = tasks.start("report", lease_seconds=LEASE)
        busy_until = time.monotonic() + 2 * LEASE
        while time.monotonic() < busy_until:
            pass
        assert tasks.get("report").lease_expires_at > first.lease_expires_at
        assert tasks.complete("report").state == "completed"


async def test_an_embedded_field_closes_quietly_amid_heartbeats(caplog):
    async with asyncio.timeout(PATIENCE), attune.embedded() as field:
        await claim(await field.register(id="worker", role="worker"), *"abcdefghijklmnopqrst", lease=0.1)
    assert [message for message in caplog.messages if "no longer holds" not in message] == []
