"""Two nodes on one Postgres and one Redis are one Field."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.client import finding, given, ids, link, listed, ok, refused
from tests.support.field import FieldProcess
from tests.support.streams import TRANSPORTS, StreamRefused, open_stream


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, _postgres, _redis):
    """They start at once on an empty database, so their migrations race.

    The first never polls, so that it hears of the second's writes through Redis or not at all.
    """
    database_url = _postgres.create_database()
    polling = {"ATTUNE_OPERATOR_TOKEN": "one-operator-key-for-both-nodes-of-this-test"}
    woken = polling | {"ATTUNE_POLL_SECONDS": 3600, "ATTUNE_PROGRESS_SECONDS": 3600}
    pair = [FieldProcess(tmp_path_factory.mktemp("node"), database_url, _redis.url, env) for env in (woken, polling)]
    with ExitStack() as running:
        with ThreadPoolExecutor() as pool:
            list(pool.map(running.enter_context, pair))
        yield pair


@pytest.fixture
def doors(nodes):
    """One key of a new field, at each node."""
    first = nodes[0].new_field()
    return first, nodes[1].client(first.token)


def test_a_write_on_one_node_is_in_the_next_attune_on_the_other(doors):
    writer, reader = doors[0].register("writer"), doors[1].register("reader")
    latest = writer.record("The plan is at draft 0.")
    for n in range(1, 6):
        assert given(reader.attune()) == [latest]
        latest = writer.record(f"The plan is at draft {n}.", relations=link("supersedes", latest))


def test_a_retry_may_go_to_either_node(doors):
    envelope = doors[0].register("writer").envelope("RECORD", finding())
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda door: ok(door.send(envelope)), doors * 5))
    assert answers == [answers[0]] * 10
    assert len(listed(doors[1], "units")) == 1


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_stream_hears_both_nodes_and_resumes_on_either(nodes, doors, transport):
    writers = [door.register(f"writer-{n}") for n, door in enumerate(doors)]
    subscription = doors[0].register("reader").subscribe("memory.recorded")
    with open_stream(transport, doors[0], subscription) as stream:
        heard = stream.until(writers[0].record()) + stream.until(writers[1].record())
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda writer: writer.record(), writers * 10))
        heard += stream.take(10)
    moved = {name: url.replace(f":{nodes[0].port}/", f":{nodes[1].port}/") for name, url in subscription.items()}
    with open_stream(transport, doors[1], moved, cursor=heard[-1]["cursor"]) as stream:
        heard += stream.take(10)
    assert [each["memory_unit_id"] for each in heard] == ids(listed(doors[0], "units"))


def test_a_key_revoked_on_one_node_is_dead_on_the_other(nodes, doors):
    subscription = doors[1].register("reader").subscribe("memory.recorded")
    with open_stream("websocket", doors[1], subscription) as stream:
        stream.until(doors[1].register("writer").record())
        assert nodes[0].operator.delete(f"/v1/keys/{doors[0].key_id}").is_success
        refused(doors[1].get("/v1/units"), 401, "UNAUTHENTICATED")
        with pytest.raises(StreamRefused, match="UNAUTHENTICATED"):
            stream.take(1)


def test_without_redis_the_nodes_fall_back_on_polling(doors, redis_server):
    writer, reader = doors[0].register("writer"), doors[1].register("reader")
    with open_stream("sse", doors[1], reader.subscribe("memory.recorded")) as stream:
        before = writer.record("Redis is up.")
        stream.until(before)
        redis_server.stop()
        during = writer.record("The yard is flooded.")
        assert stream.units_until(during) == [during]
    assert set(given(reader.attune())) == {before, during}
