"""RECORD, alone and in a batch."""

from datetime import datetime

import pytest

from tests.support.client import finding, given, ids, link, listed, ok, refused, status, unit

UNSTORABLE = pytest.mark.parametrize("text", ["a\x00b", "deploy \ud83d"], ids=["NUL", "lone surrogate"])


def batch(client, messages):
    return ok(client.post("/v1/record/batch", {"messages": messages}))["results"]


def test_a_unit_comes_back_as_it_was_sent(field, writer):
    payload = {
        "mode": "committed",
        "type": "decision",
        "content": "  Ship by rail 🚆\r\n\t数据 e\u0301 'quoted' \\u0000 100% <b>\u2028 ",
        "intent": {"purpose": "Cut costs", "task_id": "any text at all", "question": "Road or rail?"},
        "confidence": {"score": 0.1 + 0.2, "reasoning": "Two quotes", "evidence": ["q1"], "assumptions": ["No strike"]},
        "relations": [{"type": "depends_on", "target_id": writer.record(), "description": "Sets the days"}],
        "classification": "INTERNAL",
    }
    answer = ok(writer.send("RECORD", payload))
    assert (answer["status"], answer["conflicts_detected"]) == ("accepted", [])

    stored = unit(field, answer["memory_unit_id"])
    assert stored.items() >= (payload | {"status": "active", "epoch": answer["epoch"]}).items()
    assert stored["source"].items() >= {"agent_id": "writer", "agent_role": "researcher", "session_id": None}.items()
    assert datetime.fromisoformat(stored["source"]["timestamp"]).tzinfo is not None
    assert stored in [scoped["memory_unit"] for scoped in writer.attune(include_own=True)["record"]]


def test_confidence_decides_the_mode_unless_it_is_given(field, writer):
    made = [writer.record(), writer.record(confidence=None), writer.record(mode="draft")]
    modes = [(stored["mode"], stored["status"]) for stored in (unit(field, id) for id in made)]
    assert modes == [("committed", "active"), ("draft", "draft"), ("draft", "draft")]


@pytest.mark.parametrize("sent", ["2031-05-04T10:30:00", "2031-05-04T12:30:00+02:00"])
def test_occurred_at_keeps_its_moment(field, writer, sent):
    stored = unit(field, writer.record(occurred_at=sent))["occurred_at"]
    assert datetime.fromisoformat(stored) == datetime.fromisoformat("2031-05-04T10:30:00Z")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"intent": None}, "MISSING_INTENT"),
        ({"intent": {"purpose": " \n"}}, "MISSING_INTENT"),
        ({"mode": "committed", "confidence": None}, "MISSING_CONFIDENCE"),
        ({"confidence": {"score": 0.5}}, "MISSING_CONFIDENCE"),
        ({"confidence": {"reasoning": "A hunch"}}, "MISSING_CONFIDENCE"),
        ({"confidence": {"score": 1.01, "reasoning": "Very sure"}}, "INVALID_CONFIDENCE"),
        ({"confidence": {"score": "0.5", "reasoning": "Half sure"}}, "INVALID_CONFIDENCE"),
        ({"type": "rumour"}, "INVALID_TYPE"),
        ({"content": ""}, "INVALID_PAYLOAD"),
        ({"occurred_at": "last Tuesday"}, "INVALID_PAYLOAD"),
        ({"relations": link("resembles", "some-unit")}, "INVALID_PAYLOAD"),
        ({"mode": "draft", "relations": link("contradicts", "some-unit")}, "INVALID_PAYLOAD"),
        ({"mode": "draft", "relations": link("supersedes", "some-unit")}, "INVALID_PAYLOAD"),
        ({"id": "mine"}, "INVALID_PAYLOAD"),
        ({"epoch": 4}, "INVALID_PAYLOAD"),
        ({"source": {"agent_id": "someone-else"}}, "INVALID_PAYLOAD"),
        ({"status": "active"}, "INVALID_PAYLOAD"),
    ],
)
def test_a_faulty_unit_gets_the_same_error_alone_and_in_a_batch(sqlite_node, change, code):
    field = sqlite_node.new_field()
    envelope = field.register("writer").envelope("RECORD", finding(**change))
    error = refused(field.send(envelope), 422, code)
    assert batch(field, [envelope]) == [error]
    assert status(field)["units"] == 0


def test_a_loose_relation_to_an_unknown_unit_is_kept_with_a_warning(field, writer):
    answer = ok(writer.send("RECORD", finding(relations=link("answers", "elsewhere-1"))))
    assert "elsewhere-1" in answer["warnings"][0]["message"]
    assert unit(field, answer["memory_unit_id"])["relations"] == link("answers", "elsewhere-1")


@UNSTORABLE
def test_text_that_no_database_can_hold_is_refused_by_key(field, writer, text):
    made = writer.record()
    for key, answer in {
        "content": writer.send("RECORD", finding(text)),
        "purpose": writer.send("RECORD", finding(intent={"purpose": text})),
        "context_hint": writer.send("ATTUNE", {"scope": {"role": "analyst", "max_units": 5}, "context_hint": text}),
        "interests": field.agent("new").send("REGISTER", {"id": "new", "role": "analyst", "interests": [text]}),
        "reason": field.post(f"/v1/units/{made}/retract", {"agent_id": "writer", "reason": text}),
    }.items():
        assert key in refused(answer, 422, "INVALID_PAYLOAD")["message"]
    refused(writer.send("RECORD", finding() | {text: 1}), 422, "INVALID_PAYLOAD")


@UNSTORABLE
def test_one_bad_item_does_not_spoil_a_batch(field, writer, text):
    first, bad, third = batch(field, [writer.envelope("RECORD", finding(c)) for c in ("One.", text, "Three.")])
    assert bad["code"] == "INVALID_PAYLOAD"
    assert "content" in bad["message"]
    assert ids(listed(field, "units")) == [first["memory_unit_id"], third["memory_unit_id"]]


def test_a_batch_is_stored_in_order_and_seen_at_once(field, writer, reader):
    contents = [f"Pallet {n} was counted." for n in range(12)]
    results = batch(field, [writer.envelope("RECORD", finding(content)) for content in contents])
    stored = listed(field, "units")
    assert [each["content"] for each in stored] == contents
    assert [(r["memory_unit_id"], r["epoch"]) for r in results] == [(each["id"], each["epoch"]) for each in stored]
    assert reader.attune()["context_budget"]["units_available"] == 12


def test_a_batch_keeps_the_rules_of_each_message(key, writer):
    client = key(4)
    agent = client.register("agent")
    results = batch(
        client,
        [
            "not an envelope",
            agent.envelope("ATTUNE", {}),
            client.agent("nobody").envelope("RECORD", finding()),
            writer.envelope("RECORD", finding()),
            agent.envelope("RECORD", finding(type="human_directive")),
            agent.envelope("RECORD", finding(relations=link("supersedes", "no-such-unit"))),
            agent.envelope("RECORD", finding()),
        ],
    )
    codes = ["INVALID_ENVELOPE", "INVALID_ENVELOPE", "AGENT_NOT_REGISTERED", "FORBIDDEN", "FORBIDDEN", "UNIT_NOT_FOUND"]
    assert [result.get("code") for result in results] == [*codes, None]
    assert given(writer.attune()) == [results[-1]["memory_unit_id"]]


def test_a_retry_is_known_within_a_batch_and_across_routes(field, writer):
    envelope = writer.envelope("RECORD", finding())
    first, again, clash = batch(field, [envelope, envelope, envelope | {"payload": finding("Something else.")}])
    assert first == again == ok(field.send(envelope))
    assert clash["code"] == "DUPLICATE_MESSAGE_ID"
    assert status(field)["units"] == 1
