"""Epochs, and retries of a write."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.client import finding, listed, ok, refused, status


def test_a_write_takes_the_epoch_after_both_clocks(field, writer):
    start = status(field)["epoch"]
    assert ok(writer.send("RECORD", finding(), epoch=0))["epoch"] == start + 1
    assert ok(writer.send("RECORD", finding(), epoch=500))["epoch"] == 501
    assert ok(writer.send("RECORD", finding(), epoch=20))["epoch"] == 502
    assert status(field)["epoch"] == 502


def test_reads_and_refusals_leave_the_clock_alone(field, writer):
    before = status(field)["epoch"]
    assert ok(writer.send("ATTUNE", {"scope": {"role": "analyst", "max_units": 1}}, epoch=90))["epoch"] == before
    ok(writer.send("DETECT", {"mode": "list"}, epoch=90))
    refused(writer.send("RECORD", finding(intent=None), epoch=90), 422, "MISSING_INTENT")
    assert status(field)["epoch"] == before


def test_no_client_can_use_the_clock_up(field, writer):
    furthest = status(field)["epoch"] + 1_000_000
    refused(writer.send("RECORD", finding(), epoch=furthest + 1), 400, "INVALID_ENVELOPE")
    assert ok(writer.send("RECORD", finding(), epoch=furthest))["epoch"] == furthest + 1


def test_parallel_writes_each_take_their_own_epoch(field, writer):
    start = status(field)["epoch"]
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda n: ok(writer.send("RECORD", finding(f"Crate {n} arrived."))), range(20)))
    assert sorted(answer["epoch"] for answer in answers) == list(range(start + 1, start + 21))


def test_twenty_parallel_sends_of_one_envelope_make_one_unit(field, writer):
    envelope = writer.envelope("RECORD", finding())
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: ok(field.send(envelope)), range(20)))
    assert answers == [answers[0]] * 20
    assert len(listed(field, "units")) == 1
    assert status(field)["epoch"] == answers[0]["epoch"]


def test_a_retry_is_known_whatever_its_key_order_and_epoch(writer):
    first = ok(writer.send("RECORD", finding(), id="once"))
    writer.record("Something else happened meanwhile.")
    assert ok(writer.send("RECORD", dict(reversed(finding().items())), id="once", epoch=first["epoch"])) == first


def test_a_retried_register_is_not_told_that_its_id_is_taken(field):
    envelope = field.agent("scout").envelope("REGISTER", {"id": "scout", "role": "scout"})
    assert ok(field.send(envelope)) == ok(field.send(envelope))


def test_a_retried_subscribe_makes_one_subscription(field, reader):
    envelope = reader.envelope("SUBSCRIBE", {"action": "subscribe", "subscription": {"events": ["agent.joined"]}})
    assert ok(field.send(envelope)) == ok(field.send(envelope))
    assert len(ok(reader.send("SUBSCRIBE", {"action": "list"}))["subscriptions"]) == 1


def test_a_retried_deregister_gets_its_first_answer(field, writer):
    envelope = writer.envelope("DEREGISTER", {"agent_id": "writer"})
    first = ok(field.send(envelope))
    assert first["status"] == "ok"
    assert ok(field.send(envelope)) == first


def test_an_id_cannot_be_used_for_another_payload(field, writer):
    ok(writer.send("RECORD", finding("Dock 4 is open."), id="once"))
    refused(writer.send("RECORD", finding("Dock 5 is open."), id="once"), 409, "DUPLICATE_MESSAGE_ID")
    assert status(field)["units"] == 1


def test_a_refused_message_does_not_use_up_its_id(writer):
    refused(writer.send("RECORD", finding(intent=None), id="once"), 422, "MISSING_INTENT")
    ok(writer.send("RECORD", finding(), id="once"))


def test_message_ids_belong_to_their_agent_and_field(node, writer, reader):
    senders = [writer, reader, node.new_field().register("writer")]
    assert len({ok(sender.send("RECORD", finding(), id="once"))["memory_unit_id"] for sender in senders}) == 3


def test_another_key_cannot_fetch_an_answer_by_replaying_its_message(key, writer):
    envelope = writer.envelope("RECORD", finding())
    ok(writer.client.send(envelope))
    refused(key(6).send(envelope), 403, "FORBIDDEN")
