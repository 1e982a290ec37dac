"""The Field's process goes away under a client. These tests share a Field of their own, with a low batch limit."""

import asyncio
import shutil

import pytest

import attune
from tests.sdk.samples import contents, finding, record
from tests.support.field import FieldProcess
from tests.support.process import PATIENCE

TRANSPORTS = ["websocket", "sse"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with FieldProcess(tmp_path_factory.mktemp("restarts"), env={"ATTUNE_MAX_BATCH": 3}) as server:
        yield server


@pytest.fixture
async def field(server):
    async with attune.connect(server.url, token=server.token, retry_for=PATIENCE) as field:
        yield field


async def open_streams(reader):
    return [await reader.subscribe(events=["memory.recorded"], transport=transport) for transport in TRANSPORTS]


async def take(stream, count):
    return [(await stream.receive(PATIENCE)).memory_unit_id for _ in range(count)]


@pytest.mark.parametrize("ending", ["stop", "kill"])
async def test_writes_and_streams_ride_out_a_restart(server, writer, reader, ending):
    streams = await open_streams(reader)
    before = await record(writer, "One", "Two", "Three")
    for stream in streams:
        assert await take(stream, 1) == before[:1]

    await asyncio.to_thread(getattr(server, ending))
    during, _ = await asyncio.gather(record(writer, "Four"), asyncio.to_thread(server.start))
    after = await record(writer, "Five")

    for stream in streams:
        assert await take(stream, 4) == before[1:] + during + after


async def test_on_an_empty_store_agents_rejoin_and_nothing_is_skipped_in_silence(server, writer, reader):
    streams = await open_streams(reader)
    await record(writer, "One", "Two", "Three")
    for stream in streams:
        await take(stream, 3)
    old_epoch = (await reader.attune()).epoch

    await asyncio.to_thread(server.stop)
    shutil.rmtree(server.data_dir)
    await asyncio.to_thread(server.start)

    await asyncio.gather(record(writer, "Alpha"), record(writer, "Beta"))
    assert writer.epoch < old_epoch
    context = await reader.attune(since_epoch=old_epoch)
    assert contents(context) == ["Alpha", "Beta"]
    assert contents(await reader.attune(since_epoch=context.epoch)) == []
    for stream in streams:
        with pytest.raises(attune.SubscriptionNotFound):
            await stream.receive(PATIENCE)


async def test_a_clock_far_ahead_of_the_fields_is_set_back(writer):
    writer._identity.epoch = 5_000_000  # As a long-lived store would have left it, before an empty one took its place.
    made = await writer.record(**finding())
    assert writer.epoch == made.epoch < 1_000


async def test_a_batch_is_halved_to_fit_a_lower_limit(writer):
    facts = [f"Fact {number}" for number in range(8)]
    outcomes = await writer.record_batch(map(finding, facts))
    assert [(await writer.unit(outcome.memory_unit_id)).content for outcome in outcomes] == facts
