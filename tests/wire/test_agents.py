"""REGISTER and DEREGISTER."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.client import finding, given, ids, listed, ok, refused


def register(client, id, **payload):
    return client.agent(id).send("REGISTER", {"id": id, "role": "analyst", **payload})


def test_register_describes_the_agent_and_the_field(field):
    answer = ok(register(field, "scout", interests=["freight rates"], required_operations=["RECORD", "ATTUNE"]))
    expected = {"id": "scout", "role": "analyst", "status": "idle", "interests": ["freight rates"]}
    assert answer["status"] == "registered"
    assert answer["agent"].items() >= (expected | {"current_task_id": None}).items()
    assert answer["field_capabilities"].items() >= {"protocol_version": "0.1.0", "persistence": True}.items()
    assert listed(field, "agents") == [answer["agent"]]


def test_a_missing_operation_is_named_and_nothing_is_registered(field):
    error = refused(register(field, "scout", required_operations=["RECORD", "TELEPORT"]), 400, "UNSUPPORTED_OPERATION")
    assert "TELEPORT" in error["rejection_reason"]
    assert listed(field, "agents") == []


def test_one_of_those_racing_for_an_id_gets_it(field):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: register(field, "scout"), range(8)))
    assert sorted(answer.json().get("code", "") for answer in answers) == [""] + ["AGENT_ID_TAKEN"] * 7


def test_only_the_owning_key_resumes_an_agent(key):
    owner = key(4)
    own = owner.register("scout").record()
    refused(register(owner, "scout"), 409, "AGENT_ID_TAKEN")
    refused(register(key(8), "scout", resume=True), 409, "AGENT_ID_TAKEN")
    ok(owner.register("scout", resume=True).retract(own))


def test_deregister_keeps_the_units(field, writer, reader):
    made = {writer.record("Dock 1 is free."), writer.record("The crane needs oil.")}
    answer = ok(writer.send("DEREGISTER", {"agent_id": "writer"}))
    assert answer == {"status": "ok", "cleanup": {"units_orphaned": 2, "tasks_reassigned": 0}}
    assert set(given(reader.attune())) == made
    assert ids(listed(field, "agents")) == ["reader"]
    refused(writer.send("RECORD", finding()), 403, "AGENT_NOT_REGISTERED")


def test_an_id_stays_reserved_to_its_key(key):
    owner = key(4)
    ok(owner.register("scout").send("DEREGISTER", {"agent_id": "scout"}))
    refused(register(key(4), "scout"), 409, "AGENT_ID_TAKEN")
    ok(register(owner, "scout"))


def test_deregistering_nobody_says_so(field):
    chief = field.register("chief", authority=8)
    assert ok(chief.send("DEREGISTER", {"agent_id": "nobody"}))["status"] == "not_found"
