"""Each limit holds exactly, at its default and at the value that an operator sets, and far above costs little.

The Field with the defaults runs under a cap on memory, and each request under the client's cap on time.
"""

import json
import re
import resource
import sys
from pathlib import Path

import pytest

from tests.support.client import finding, link, ok, refused, status
from tests.support.field import FieldProcess

MIB = 2**20
HEADROOM = 512 * MIB


def body_of(agent, size):
    body = json.dumps(agent.envelope("RECORD", finding())).encode()
    return agent.client.post("/v1/record", body.ljust(size))


def content_of(agent, size):
    """Two bytes a letter, so that a limit in characters would let it pass."""
    return agent.send("RECORD", finding("é" * (size // 2) + "." * (size % 2)))


def relations_of(agent, size):
    return agent.send("RECORD", finding(relations=[link("informs", f"unit-{n}")[0] for n in range(size)]))


def units_of(agent, size):
    return agent.send("ATTUNE", {"scope": {"role": "analyst", "max_units": size}})


def batch_of(agent, size):
    messages = [agent.envelope("RECORD", finding(f"Crate {n} has come.", confidence=None)) for n in range(size)]
    return agent.client.post("/v1/record/batch", {"messages": messages})


def interests_of(agent, size):
    interests = [f"topic {n}" for n in range(size)]
    return agent.send("REGISTER", {"id": agent.id, "role": "analyst", "interests": interests, "resume": True})


def scope_interests_of(agent, size):
    scope = {"role": "analyst", "max_units": 5, "interests": [f"topic {n}" for n in range(size)]}
    return agent.send("ATTUNE", {"scope": scope})


def values_of(agent, size):
    """The envelope has eight keys, and the payload eight more around its evidence."""
    confidence = {"score": 0.8, "reasoning": "Seen", "evidence": ["seen"] * (size - 16)}
    return agent.send("RECORD", finding(confidence=confidence))


def working_value_of(agent, size):
    return agent.client.post("/v1/memory/stash", {"key": "draft", "value": ("word " * size)[: size - 2]})


def nesting_of(agent, size):
    value = "[" * (size - 1) + "]" * (size - 1)
    return agent.client.post("/v1/memory/stash", f'{{"key": "tree", "value": {value}}}'.encode())


# a request of a given size: (its setting, the default, a small value, far above)
# Far above is still within the limit on bodies, or that one would answer for all the others.
LIMITS = {
    body_of: ("ATTUNE_MAX_BODY_BYTES", 4 * MIB, 4096, 64 * MIB),
    content_of: ("ATTUNE_MAX_CONTENT_BYTES", 64 * 2**10, 100, MIB),
    working_value_of: ("ATTUNE_MAX_WORKING_BYTES", MIB, 200, 3 * MIB),
    relations_of: ("ATTUNE_MAX_RELATIONS", 100, 2, 50_000),
    interests_of: ("ATTUNE_MAX_INTERESTS", 100, 3, 200_000),
    scope_interests_of: ("ATTUNE_MAX_INTERESTS", 100, 3, 200_000),
    nesting_of: ("ATTUNE_MAX_NESTING", 32, 8, 1_000_000),
    values_of: ("ATTUNE_MAX_VALUES", 2000, 50, 400_000),
    units_of: ("ATTUNE_MAX_UNITS", 1000, 7, 2**53 - 1),
    batch_of: ("ATTUNE_MAX_BATCH", 500, 3, 10_000),
}
each_limit = pytest.mark.parametrize("request_of", LIMITS, ids=lambda request_of: request_of.__name__)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Only Linux lets one process cap another's memory."""
    with FieldProcess(tmp_path_factory.mktemp("capped")) as node:
        node.operator.register("first").record()
        if sys.platform == "linux":
            used = re.search(r"VmData:\s+(\d+) kB", Path(f"/proc/{node.process.pid}/status").read_text())
            cap = int(used[1]) * 1024 + HEADROOM
            resource.prlimit(node.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield node
        assert node.running
        assert "MemoryError" not in node.log


@pytest.fixture(scope="module")
def hemmed_in(tmp_path_factory):
    """An agent of a Field whose limits are all small."""
    env = {setting: small for setting, _, small, _ in LIMITS.values()}
    env |= {"ATTUNE_MAX_REPLAY": 4, "ATTUNE_SCAN_SECONDS": 1e-9}
    env |= {"ATTUNE_DETECTION": "false", "ATTUNE_ENTAILMENT_MODEL": "none"}
    with FieldProcess(tmp_path_factory.mktemp("small"), env=env) as node:
        yield node.operator.register("writer")


@each_limit
def test_the_default_holds_exactly(writer, request_of):
    _, default, _, _ = LIMITS[request_of]
    assert "code" not in json.dumps(ok(request_of(writer, default)).get("results"))
    refused(request_of(writer, default + 1), 413, "TOO_LARGE")


@each_limit
def test_far_above_is_refused(writer, request_of):
    error = refused(request_of(writer, LIMITS[request_of][-1]), 413, "TOO_LARGE")
    assert ("the body is over" in error["message"]) == (request_of is body_of)
    assert status(writer)["units"] == 0


def test_a_body_larger_than_the_memory_is_not_kept(field):
    chunks = (b" " * MIB for _ in range(HEADROOM // MIB + 64))
    refused(field.http.post("/v1/record", content=chunks, headers=field.headers), 413, "TOO_LARGE")


@pytest.mark.parametrize("route", ["record", "record/batch", "memory/stash"])
def test_the_body_that_takes_most_memory_to_parse_is_refused(field, route):
    body = b'{"messages":[' + b"{}," * (4 * MIB // 3 - 10) + b"{}]}"
    refused(field.post(f"/v1/{route}", body), 413, "TOO_LARGE")


def test_an_epoch_may_lead_by_a_million(writer):
    clock = status(writer)["epoch"]
    for epoch in (clock + 1_000_001, 2**53 - 1, 10**400):
        refused(writer.send("RECORD", finding(), epoch=epoch), 400, "INVALID_ENVELOPE")
    assert ok(writer.send("RECORD", finding(), epoch=clock + 1_000_000))["epoch"] == clock + 1_000_001


def test_a_scan_stops_when_its_time_is_up(hemmed_in):
    hemmed_in.record_all(finding(f"Crate {n} has come.") for n in range(3))
    coverage = ok(hemmed_in.send("DETECT", {"mode": "scan"}))["scan_coverage"]
    assert coverage["units_scanned"] == 1
    assert coverage["next_cursor"]


def test_a_replay_holds_exactly_and_far_above(hemmed_in):
    chain = [hemmed_in.record("Crate 0 has come.")]
    for n in range(1, 80):
        chain.append(hemmed_in.record(f"Crate {n} has come.", relations=link("depends_on", chain[-1])))
    # A unit's trace holds those that it rests on, itself, and the next.
    assert ok(hemmed_in.replay(chain[2]))["total_events"] == 4
    for unit_id in (chain[3], chain[-1]):
        refused(hemmed_in.replay(unit_id), 413, "REPLAY_TOO_LARGE")


@each_limit
def test_a_setting_holds_exactly(hemmed_in, request_of):
    _, _, small, _ = LIMITS[request_of]
    ok(request_of(hemmed_in, small))
    refused(request_of(hemmed_in, small + 1), 413, "TOO_LARGE")


def test_a_body_of_unannounced_length_is_measured_as_it_comes(hemmed_in):
    chunks = iter([json.dumps(hemmed_in.envelope("RECORD", finding())).encode(), b" " * 5000])
    client = hemmed_in.client
    refused(client.http.post("/v1/record", content=chunks, headers=client.headers), 413, "TOO_LARGE")


def nested(agent, depth):
    body = json.dumps(agent.envelope("RECORD", finding(content="?"))).replace('"?"', "[" * depth + "]" * depth)
    return agent.client.post("/v1/record", body.encode())


def test_nesting_is_limited(writer, hemmed_in):
    refused(nested(writer, 20), 422, "INVALID_PAYLOAD")
    refused(nested(hemmed_in, 20), 413, "TOO_LARGE")
    refused(nested(writer, 33), 413, "TOO_LARGE")
    refused(nested(writer, 100_000), 413, "TOO_LARGE")


def test_brackets_in_text_are_not_nesting(writer):
    ok(writer.send("RECORD", finding('"' + "[{" * 40)))
