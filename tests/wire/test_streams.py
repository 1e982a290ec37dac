"""Both transports: delivery, exact resume, tickets and refusals."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import ids, listed, ok, refused, unit
from tests.support.streams import StreamRefused, open_stream


@pytest.fixture
def subscription(reader):
    return reader.subscribe("memory.recorded")


def refusal(transport, client, subscription, **query):
    with pytest.raises(StreamRefused) as refused, open_stream(transport, client, subscription, **query) as stream:
        stream.progress()
    return refused.value.status, refused.value.code


def ticket_for(client, subscription):
    return client.post(f"/v1/subscriptions/{subscription['subscription_id']}/ticket")


def test_a_write_is_pushed_to_an_open_stream(field, writer, subscription, transport):
    with open_stream(transport, field, subscription) as stream:
        assert stream.progress().keys() == {"cursor"}
        made = writer.record("The night train is\nfully booked.")
        (notification,) = stream.take(1)
    expected = {
        "subscription_id": subscription["subscription_id"],
        "event": "memory.recorded",
        "epoch": unit(field, made)["epoch"],
        "memory_unit_id": made,
        "conflict_id": None,
        "requires_action": False,
    }
    assert notification.items() >= expected.items()
    assert 0 <= notification["relevance_score"] <= 1
    assert "night train" in notification["summary"]


def test_every_stream_starts_where_its_subscription_began(field, writer, reader):
    writer.record("Too early.")
    subscription = reader.subscribe("memory.recorded")
    made = [writer.record("While nobody listened."), writer.record("Still nobody.")]
    for transport in "websocket", "sse":
        with open_stream(transport, field, subscription) as stream:
            assert stream.units_until(made[-1]) == made


def test_a_stream_resumes_exactly_after_any_cursor(field, writer, reader, transport):
    subscription = reader.subscribe("memory.recorded", "memory.contested", "conflict.detected")
    # This write makes four events in one epoch, so an epoch would not do as a cursor.
    writer.record("It is dry.", relations=[{"type": "contradicts", "target_id": writer.record("It rains.")}])
    last = writer.record()
    with open_stream(transport, field, subscription) as stream:
        whole = [(each["event"], each["cursor"]) for each in stream.until(last)]
    assert len(set(whole)) == 6
    for seen, (_, cursor) in enumerate(whole[:-1], start=1):
        with open_stream(transport, field, subscription, cursor=cursor) as stream:
            assert [(each["event"], each["cursor"]) for each in stream.until(last)] == whole[seen:]


def test_dropping_right_after_progress_skips_nothing(field, writer, subscription, transport):
    writer.record("Before the quiet.")
    with open_stream(transport, field, subscription) as stream:
        cursors = [stream.take(1)[0]["cursor"], stream.progress()["cursor"]]
    missed = writer.record("While it was away.")
    for cursor in cursors:
        with open_stream(transport, field, subscription, cursor=cursor) as stream:
            assert stream.units_until(missed) == [missed]


def test_last_event_id_wins_over_the_cursor_in_the_url(field, writer, subscription):
    """A browser reconnects to the URL that it first opened, and says in the header how far it got."""
    made = [writer.record(f"Wagon {n} is loaded.") for n in range(3)]
    with open_stream("sse", field, subscription) as stream:
        first, second = (each["cursor"] for each in stream.take(2))
    for query in {}, {"cursor": first}:
        with open_stream("sse", field, subscription, headers={"Last-Event-ID": second}, **query) as stream:
            assert stream.units_until(made[2]) == made[2:]


def test_parallel_writes_arrive_once_each_in_the_order_of_the_store(field, writer, subscription, transport):
    with open_stream(transport, field, subscription) as stream, ThreadPoolExecutor(6) as pool:
        for n in range(30):
            pool.submit(writer.record, f"Wagon {n} is loaded.")
        heard = stream.take(30)
    assert [each["memory_unit_id"] for each in heard] == ids(listed(field, "units"))


def test_a_stream_is_refused_with_the_usual_errors(node, field, key, subscription, transport):
    unknown = {name: value.replace(subscription["subscription_id"], "nothing") for name, value in subscription.items()}
    assert refusal(transport, node.client(None), subscription) == (401, "UNAUTHENTICATED")
    assert refusal(transport, field, unknown) == (404, "SUBSCRIPTION_NOT_FOUND")
    assert refusal(transport, key(8), subscription) == (404, "SUBSCRIPTION_NOT_FOUND")
    assert refusal(transport, field, subscription, cursor="yesterday") == (409, "INVALID_CURSOR")


def test_a_cursor_from_beyond_the_log_is_refused(node, field, subscription, transport):
    """As after a restore from backup: going on in silence would skip the events that take those positions."""
    longer = node.new_field()
    ahead = longer.register("reader").subscribe("agent.joined")
    for n in range(5):
        longer.register(f"agent-{n}")
    with open_stream(transport, longer, ahead) as stream:
        cursor = stream.take(5)[-1]["cursor"]
    assert refusal(transport, field, subscription, cursor=cursor) == (409, "INVALID_CURSOR")


def test_a_ticket_opens_its_own_stream_and_nothing_else(node, field, writer, reader, subscription, transport):
    browser = node.client(None)
    ticket = ok(ticket_for(field, subscription))["ticket"]
    made = writer.record()
    with open_stream(transport, browser, subscription, ticket=ticket) as stream:
        assert stream.units_until(made) == [made]
    assert refusal(transport, browser, reader.subscribe("agent.joined"), ticket=ticket) == (401, "UNAUTHENTICATED")
    assert refusal(transport, browser, subscription, ticket=ticket[::-1]) == (401, "UNAUTHENTICATED")
    refused(node.client(ticket).get("/v1/units"), 401, "UNAUTHENTICATED")
    assert ticket not in node.log


def test_a_ticket_is_no_better_than_the_key_that_asked(node, field, key, subscription):
    refused(ticket_for(key(8), subscription), 404, "SUBSCRIPTION_NOT_FOUND")
    ticket = ok(ticket_for(field, subscription))["ticket"]
    assert node.operator.delete(f"/v1/keys/{field.key_id}").is_success
    assert refusal("sse", node.client(None), subscription, ticket=ticket) == (401, "UNAUTHENTICATED")
