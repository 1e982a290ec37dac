"""Each limit holds at its default, and exactly at the value that an operator sets."""

import json

import pytest

from tests.support.client import finding, link, ok, refused
from tests.support.field import FieldProcess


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
    return agent.client.post("/v1/record/batch", {"messages": [agent.envelope("RECORD", finding())] * size})


# setting: (a request of a given size, the default, a small value)
LIMITS = {
    "ATTUNE_MAX_BODY_BYTES": (body_of, 4 * 2**20, 4096),
    "ATTUNE_MAX_CONTENT_BYTES": (content_of, 64 * 2**10, 100),
    "ATTUNE_MAX_RELATIONS": (relations_of, 100, 2),
    "ATTUNE_MAX_UNITS": (units_of, 1000, 7),
    "ATTUNE_MAX_BATCH": (batch_of, 500, 3),
}


@pytest.fixture
def node(sqlite_node):
    return sqlite_node


@pytest.fixture(scope="module")
def hemmed_in(tmp_path_factory):
    """An agent of a Field whose limits are all small."""
    env = {setting: small for setting, (_, _, small) in LIMITS.items()} | {"ATTUNE_MAX_NESTING": 8}
    with FieldProcess(tmp_path_factory.mktemp("small"), env=env) as node:
        yield node.operator.register("writer")


@pytest.mark.parametrize("setting", LIMITS)
def test_the_default_holds(writer, setting):
    request_of, default, _ = LIMITS[setting]
    refused(request_of(writer, default + 1), 413, "TOO_LARGE")


@pytest.mark.parametrize("setting", LIMITS)
def test_a_setting_holds_exactly(hemmed_in, setting):
    request_of, _, small = LIMITS[setting]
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
