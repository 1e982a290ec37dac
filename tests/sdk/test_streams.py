import asyncio

import pytest

import attune
from tests.sdk.samples import record
from tests.support.process import PATIENCE, wait_until

RECORDED = ["memory.recorded"]


async def test_notifications_come_in_order_and_move_the_cursor(writer, reader, transport):
    stream = await reader.subscribe(events=RECORDED, transport=transport)
    for id in await record(writer, "One", "Two\u2028lines", "Three"):
        notification = await stream.receive(PATIENCE)
        assert (notification.memory_unit_id, notification.cursor) == (id, stream.cursor)


async def test_a_closed_stream_goes_on_from_its_cursor(writer, reader, transport):
    async with await reader.subscribe(events=RECORDED, transport=transport) as stream:
        _, second, third = await record(writer, "One", "Two", "Three")
        await stream.receive(PATIENCE)
    resumed = await reader.subscribe(events=RECORDED, transport=transport, id=stream.id, cursor=stream.cursor)
    assert [(await resumed.receive(PATIENCE)).memory_unit_id for _ in range(2)] == [second, third]


async def test_progress_moves_the_cursor_and_is_not_shown(writer, reader, transport):
    stream = await reader.subscribe(events=["conflict.detected"], transport=transport)
    await record(writer, "Not a conflict")
    waiting = asyncio.create_task(stream.receive())
    await asyncio.to_thread(wait_until, lambda: stream.cursor, "progress")
    await stream.close()
    assert await waiting is None


async def test_a_read_that_times_out_loses_nothing(writer, reader, transport):
    stream = await reader.subscribe(events=RECORDED, transport=transport)
    with pytest.raises(TimeoutError):
        await stream.receive(0.01)
    [id] = await record(writer, "One")
    assert (await anext(stream)).memory_unit_id == id


async def test_unsubscribing_ends_the_loop_and_the_subscription(writer, reader, transport):
    stream = await reader.subscribe(events=RECORDED, transport=transport)
    assert [subscription.id for subscription in await reader.subscriptions()] == [stream.id]
    first, _ = await record(writer, "One", "Two")
    seen = []
    async for notification in stream:
        seen.append(notification.memory_unit_id)
        await stream.unsubscribe()
    assert seen == [first]
    assert await reader.subscriptions() == []


async def test_a_bad_cursor_is_refused(reader, transport):
    stream = await reader.subscribe(events=RECORDED, transport=transport, cursor="nonsense")
    with pytest.raises(attune.InvalidCursor):
        await stream.receive(PATIENCE)


async def test_revoking_the_key_raises_in_mid_stream(sqlite_node, operator, transport):
    key = sqlite_node.new_field()
    async with attune.connect(sqlite_node.url, token=key.token) as field:
        stream = await (await field.register(id="reader", role="reader")).subscribe(
            events=RECORDED, transport=transport
        )
        await record(await field.register(id="writer", role="writer"), "One")
        await stream.receive(PATIENCE)
        await operator.revoke_key(key.key_id)
        with pytest.raises(attune.Unauthenticated):
            await stream.receive(PATIENCE)


async def test_leaving_the_block_closes_its_streams(sqlite_node, token, writer, transport):
    async with attune.connect(sqlite_node.url, token=token) as field:
        stream = await (await field.register(id="guest", role="guest")).subscribe(events=RECORDED, transport=transport)
        await record(writer, "One", "Two")
        await stream.receive(PATIENCE)
    assert await stream.receive(PATIENCE) is None


async def test_an_unknown_transport_is_refused_before_subscribing(reader):
    with pytest.raises(attune.InvalidPayload, match="transport"):
        await reader.subscribe(events=RECORDED, transport="pigeon")
    assert await reader.subscriptions() == []
