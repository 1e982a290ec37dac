"""SUBSCRIBE: which events a subscriber is told of."""

import pytest

from tests.support.client import finding, ids, link, ok, refused
from tests.support.streams import StreamRefused, open_stream


def subscriptions_of(agent):
    return ok(agent.send("SUBSCRIBE", {"action": "list"}))["subscriptions"]


def unsubscribe(agent, subscription):
    return agent.send("SUBSCRIBE", {"action": "unsubscribe", "subscription": {"id": subscription["subscription_id"]}})


def told(agent, subscription, last):
    """What the subscriber hears before the unit `last`."""
    with open_stream("sse", agent.client, subscription) as stream:
        return stream.until(last)[:-1]


def test_a_subscription_is_listed_for_its_agent_alone(node, writer, reader):
    made = reader.subscribe("memory.recorded", min_relevance=0.25, debounce_ms=40)
    assert made["sse_url"].startswith(f"{node.url}/")
    assert made["websocket_url"].startswith(f"ws://127.0.0.1:{node.port}/")
    (listed,) = subscriptions_of(reader)
    expected = {"id": made["subscription_id"], "events": ["memory.recorded"], "min_relevance": 0.25, "debounce_ms": 40}
    assert listed.items() >= expected.items()
    assert subscriptions_of(writer) == []
    refused(unsubscribe(writer, made), 404, "SUBSCRIPTION_NOT_FOUND")


def test_unsubscribing_ends_the_stream(field, reader, transport):
    subscription = reader.subscribe("memory.recorded")
    with open_stream(transport, field, subscription) as stream:
        stream.progress()
        ok(unsubscribe(reader, subscription))
        with pytest.raises(StreamRefused, match="SUBSCRIPTION_NOT_FOUND"):
            stream.take(1)
    assert subscriptions_of(reader) == []


def test_subscribing_again_under_an_id_keeps_its_start(writer, reader):
    reader.subscribe("agent.joined", id="inbox/1 a")
    earlier = writer.record()
    again = reader.subscribe("memory.recorded", id="inbox/1 a")
    assert ids(subscriptions_of(reader)) == [again["subscription_id"]]
    assert [each["memory_unit_id"] for each in told(reader, again, writer.record())] == [earlier]


def test_each_change_is_an_event(field, writer, reader):
    events = ["memory.superseded", "memory.contested", "memory.retracted", "conflict.detected", "conflict.resolved"]
    claim, old = writer.record("The lift works."), writer.record("The ramp is wet.")
    subscription = reader.subscribe("agent.joined", *events)
    field.register("newcomer")
    counter = ok(writer.send("RECORD", finding("The lift is broken.", relations=link("contradicts", claim))))
    ok(writer.retract(counter["memory_unit_id"]))
    writer.record("The ramp has dried.", relations=link("supersedes", old))

    heard = told(reader, subscription, old)
    (conflict,) = counter["conflicts_detected"]
    about = [(n["event"], n["conflict_id" if n["event"].startswith("conflict") else "memory_unit_id"]) for n in heard]
    assert sorted(about, key=str) == sorted(
        [
            ("agent.joined", None),
            ("conflict.detected", conflict),
            ("memory.contested", claim),
            ("memory.contested", counter["memory_unit_id"]),
            ("memory.retracted", counter["memory_unit_id"]),
            ("conflict.resolved", conflict),
        ],
        key=str,
    )
    assert [each["epoch"] for each in heard] == sorted(each["epoch"] for each in heard)


def test_an_agent_is_not_told_of_its_own_units(writer, reader):
    subscription = reader.subscribe("memory.recorded")
    reader.record()
    assert told(reader, subscription, writer.record()) == []


def test_min_relevance_lets_only_what_matters_through(field, writer):
    agent = field.register("agent", role="database administrator", interests=["database connections"])
    everything = agent.subscribe("memory.recorded")
    topics = "The office kitchen is being repainted.", "The database ran out of connections."
    for content in topics:
        writer.record(content)
    low, high = (each["relevance_score"] for each in told(agent, everything, writer.record()))
    assert low < high
    assert low < 0.6

    choosy = agent.subscribe("memory.recorded", min_relevance=(low + high) / 2)
    made = [writer.record(content.replace(".", " again.")) for content in topics]
    assert told(agent, choosy, made[1]) == []


def test_an_agents_own_conflict_passes_any_min_relevance(field, writer, reader):
    subscription = reader.subscribe("conflict.detected", min_relevance=1)
    writer.record("The van is red.", relations=link("contradicts", writer.record("The van is blue.")))
    own = ok(writer.send("RECORD", finding("Lyon is shut.", relations=link("contradicts", reader.record()))))
    with open_stream("sse", field, subscription) as stream:
        (notification,) = stream.take(1)
    assert [notification["conflict_id"]] == own["conflicts_detected"]
    assert notification["requires_action"] is True


def test_debounce_keeps_the_last_state_of_each_entity(field, writer, reader):
    changing = writer.record("The lift works.")
    subscription = reader.subscribe("memory.contested", "memory.superseded", debounce_ms=300)
    # One batch, so that the events fall inside one window however slow the machine is.
    messages = [writer.envelope("RECORD", finding(relations=link(r, changing))) for r in ("contradicts", "supersedes")]
    counter, _ = ok(field.post("/v1/record/batch", {"messages": messages}))["results"]
    with open_stream("sse", field, subscription) as stream:
        heard = [(each["event"], each["memory_unit_id"]) for each in stream.take(2)]
    assert heard == [("memory.contested", counter["memory_unit_id"]), ("memory.superseded", changing)]


def test_visibility_is_checked_at_each_delivery(key, writer):
    client = key(8)
    subscription = client.register("agent", authority=8).subscribe("memory.recorded")
    with open_stream("websocket", client, subscription) as stream:
        secret = writer.record(classification="SENSITIVE")
        assert stream.units_until(secret) == [secret]
        client.register("agent", authority=4, resume=True)
        writer.record(classification="SENSITIVE")
        public = writer.record()
        assert stream.units_until(public) == [public]
