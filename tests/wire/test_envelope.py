"""The envelope, and what is refused before any operation sees it."""

import json

import pytest

from tests.support.client import finding, ok, refused, status

KEYS = ["protocol", "version", "id", "operation", "agent_id", "session_id", "epoch", "payload"]
SCOPE = {"role": "analyst", "max_units": 5}


@pytest.fixture
def node(sqlite_node):
    return sqlite_node


@pytest.mark.parametrize("key", KEYS)
def test_every_key_is_required(field, writer, key):
    envelope = writer.envelope("RECORD", finding())
    del envelope[key]
    assert key in refused(field.post("/v1/record", envelope), 400, "INVALID_ENVELOPE")["message"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("protocol", "gopher"),
        ("version", "0.2.0"),
        ("id", ""),
        ("operation", "FORGET"),
        ("operation", "ATTUNE"),
        ("agent_id", None),
        ("session_id", 7),
        ("epoch", -1),
        ("epoch", "3"),
        ("epoch", True),
        ("payload", []),
        ("priority", "high"),
    ],
)
def test_a_wrong_key_is_named(field, writer, key, value):
    envelope = writer.envelope("RECORD", finding(), **{key: value})
    assert key in refused(field.post("/v1/record", envelope), 400, "INVALID_ENVELOPE")["message"]
    assert status(field)["units"] == 0


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"null", b'{"id": "\xff\xfe"}'])
def test_a_body_that_is_no_json_object_is_refused(field, body):
    refused(field.post("/v1/record", body), 400, "INVALID_ENVELOPE")


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e999"])
def test_a_number_that_json_lacks_is_the_callers_fault(field, writer, number):
    body = json.dumps(writer.envelope("RECORD", finding())).replace("0.8", number)
    answer = field.post("/v1/record", body.encode())
    assert (answer.status_code, answer.json()["code"]) in {(400, "INVALID_ENVELOPE"), (422, "INVALID_CONFIDENCE")}


@pytest.mark.parametrize(
    ("operation", "payload", "key"),
    [
        ("ATTUNE", {"scope": SCOPE | {"max_token": 100}}, "max_token"),
        ("ATTUNE", {"scope": SCOPE, "hint": "stock"}, "hint"),
        ("RECORD", finding(intent={"purpose": "Plan", "goal": "Win"}), "goal"),
        ("REGISTER", {"id": "writer", "role": "analyst", "interest": []}, "interest"),
        ("DETECT", {"mode": "list", "filter": {"agents": []}}, "agents"),
        ("SUBSCRIBE", {"action": "subscribe", "subscription": {"events": ["agent.joined"], "delay": 1}}, "delay"),
    ],
)
def test_an_unknown_key_in_a_payload_is_refused_by_name(writer, operation, payload, key):
    error = refused(writer.send(operation, payload), 422, "INVALID_PAYLOAD")
    assert key in error["message"]
    assert error["operation"] == operation


def test_only_register_and_record_are_rejected_with_a_reason(field, writer):
    for answer in writer.send("RECORD", {}), writer.send("REGISTER", {"id": "writer", "role": "analyst"}):
        assert answer.json()["status"] == "rejected"
        assert answer.json()["rejection_reason"]
    assert "status" not in refused(writer.send("ATTUNE", {}), 422, "INVALID_PAYLOAD")


def test_an_agent_registers_before_it_acts(field):
    error = refused(field.agent("stranger").send("ATTUNE", {"scope": SCOPE}), 403, "AGENT_NOT_REGISTERED")
    assert error["recoverable"] is True


def test_capabilities_claim_exactly_the_operations_that_answer(field):
    agent = field.agent("probe")
    capabilities = ok(agent.send("REGISTER", {"id": "probe", "role": "analyst"}))["field_capabilities"]
    core = {"REGISTER", "DEREGISTER", "RECORD", "ATTUNE", "DETECT", "SUBSCRIBE"}
    assert core <= set(capabilities["supported_operations"])
    for operation in [*core, "MERGE", "REPLAY", "COMPACT", "COORDINATE", "HANDOFF", "SESSION"]:
        if operation in capabilities["supported_operations"]:
            assert agent.send(operation, {}).status_code == 422
        else:
            refused(agent.send(operation, {}), 400, "UNSUPPORTED_OPERATION")
