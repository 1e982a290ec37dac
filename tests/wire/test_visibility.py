"""One rule for every way of reading: a matrix of readers against routes."""

import json
from types import SimpleNamespace

import pytest

from tests.support.client import about, finding, link, listed, ok
from tests.support.streams import open_stream

UNITS = {
    "public": {"content": "Pelicans nest here."},
    "internal": {"content": "Iguanas bask here.", "classification": "INTERNAL"},
    "sensitive": {"content": "Salamanders hide here.", "classification": "SENSITIVE"},
    "decision": {"content": "Dingoes stay out.", "type": "decision"},
    "elsewhere": {"content": "Emus roam there."},
}
READERS = {
    "observer": ({"authority": 2}, {"public", "decision"}),
    "member": ({"authority": 6}, {"public", "internal", "decision"}),
    "cleared": ({"authority": 8}, {"public", "internal", "sensitive", "decision"}),
    "limited": ({"authority": 8, "role": "vendor"}, {"decision"}),
}
EVENTS = ("memory.recorded", "memory.contested", "conflict.detected")


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def world(request):
    field = request.getfixturevalue(f"{request.param}_node").new_field()
    author = field.register("author").within("zoo")
    ok(author.manage("create", role_visibility={"vendor": ["decision"]}))
    readers = {name: field.register(name, session="zoo", **details) for name, (details, _) in READERS.items()}
    # Registering again with another role must not lift the limit.
    field.register("limited", session="zoo", role="keeper", authority=8, resume=True)
    subscriptions = {name: reader.subscribe(*EVENTS) for name, reader in readers.items()}
    hub, ids, conflicts = author.record("The hub.", type="decision", intent=about("tour")), {}, {}
    for name, payload in UNITS.items():
        if name == "elsewhere":
            ids[name] = field.register("stranger", session="park").record(intent=about("tour"), **payload)
            continue
        relations = [{"type": "contradicts", "target_id": hub, "description": payload["content"]}]
        made = ok(author.send("RECORD", finding(intent=about("tour"), relations=relations, **payload)))
        ids[name], conflicts[name] = made["memory_unit_id"], made["conflicts_detected"][0]
    last = author.record("The end.", type="decision")
    ok(author.task("create", "tour", assignee="author"))
    return SimpleNamespace(**locals())


def found(responses):
    return [response.json() for response in responses if response.status_code == 200]


def by_push(world, reader):
    with open_stream("sse", world.field, world.subscriptions[reader.id]) as stream:
        return stream.until(world.last)


def by_handoff(world, reader):
    ok(world.author.handoff("offer", "tour", to_agent=reader.id))
    context = ok(reader.handoff("accept", "tour"))["context"]
    ok(reader.handoff("offer", "tour", to_agent="author"))
    ok(world.author.handoff("accept", "tour"))
    return context


def by_errors(world, reader):
    """A hidden unit is answered exactly as one that is not there."""

    def answer(unit_id):
        sent = reader.send("RECORD", finding(relations=link("supersedes", unit_id) + link("supersedes", "mem-none")))
        return sent.text.replace(unit_id, "ID") + reader.replay(unit_id, "decision", "summary").text.replace(
            unit_id, "ID"
        )

    return [unit_id for unit_id in world.ids.values() if answer(unit_id) != answer("mem-absent")]


ROUTES = {
    "attune": lambda world, reader: reader.attune(),
    "attune, in the past": lambda world, reader: reader.attune(as_of_epoch=10**6, include_archived=True, catch_up=True),
    "push": by_push,
    "list": lambda world, reader: listed(reader, "units"),
    "get": lambda world, reader: found(reader.get(f"/v1/units/{each}") for each in world.ids.values()),
    "conflicts": lambda world, reader: listed(reader, "conflicts"),
    "conflict": lambda world, reader: found(reader.get(f"/v1/conflicts/{each}") for each in world.conflicts.values()),
    "replay of a unit": lambda world, reader: ok(reader.replay(world.hub)),
    "replay of a task": lambda world, reader: ok(reader.replay("tour", "task")),
    "replay of the session": lambda world, reader: ok(reader.replay("zoo", "session")),
    "replay of conflicts": lambda world, reader: found(
        reader.replay(each, "conflict") for each in world.conflicts.values()
    ),
    "errors": by_errors,
    "detect": lambda world, reader: reader.detect(),
    "detect, scanning": lambda world, reader: ok(reader.send("DETECT", {"mode": "scan"})),
    "handoff": by_handoff,
}
NOT_FOR_OBSERVERS = ("detect", "detect, scanning", "handoff")


@pytest.mark.parametrize(
    ("name", "route"),
    [(name, route) for name in READERS for route in ROUTES if name != "observer" or route not in NOT_FOR_OBSERVERS],
)
def test_a_reader_learns_of_the_units_that_it_may_see_and_of_no_others(world, name, route):
    told = json.dumps(ROUTES[route](world, world.readers[name]))
    known = {key for key, unit_id in world.ids.items() if unit_id in told or UNITS[key]["content"] in told}
    assert known == READERS[name][1]
