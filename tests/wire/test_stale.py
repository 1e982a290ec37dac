"""Whoever relied on a unit hears when it no longer holds."""

import pytest

from tests.support.client import finding, given, link, ok
from tests.support.field import FieldProcess
from tests.support.streams import open_stream

PRICE = "The plan costs 40 euros."


def stale(agent, **scope):
    return [(each["memory_unit_id"], each["reason"]) for each in agent.attune(types=["question"], **scope)["stale"]]


@pytest.fixture
def served(writer, reader):
    unit_id = writer.record(PRICE)
    assert given(reader.attune()) == [unit_id]
    return unit_id


def test_the_next_attune_names_the_replacement_once(field, writer, reader, served):
    bystander = field.register("bystander")
    replacement = writer.record("The plan costs 45 euros.", relations=link("supersedes", served))
    message = reader.envelope("ATTUNE", {"scope": {"role": "analyst", "max_units": 5}})
    (notice,) = ok(field.send(message))["stale"]
    assert notice == {
        "memory_unit_id": served,
        "reason": f"superseded by {replacement}",
        "status": "superseded",
        "replaced_by": replacement,
    }
    assert ok(field.send(message))["stale"] == [notice], "a lost answer loses no notice"
    assert stale(reader) == stale(bystander) == []


def test_push_tells_of_each_change(field, writer, reader, served, transport):
    subscription = reader.subscribe("context.stale", min_relevance=1)
    rival = field.register("rival").record("The plan costs 45 euros.")
    with open_stream(transport, field, subscription) as stream:
        (contested,) = stream.take(1)
        ok(writer.merge(contested["conflict_id"], "last_write_wins"))
        (superseded,) = stream.take(1)
    assert contested["memory_unit_id"] == superseded["memory_unit_id"] == served
    assert superseded["requires_action"] and superseded["replaced_by"] == rival
    assert rival in superseded["summary"]
    assert stale(reader) == [(served, f"superseded by {rival}")]


def test_those_who_built_on_it_hear_through_a_chain(field, writer):
    base, near, far, aside = writer.record(PRICE), *(field.register(name) for name in ("near", "far", "aside"))
    middle = near.record("So ten seats fit the budget.", relations=link("depends_on", base))
    top = far.record("We order on Monday.", relations=link("caused_by", middle))
    aside.record("The brochure agrees.", relations=link("supports", base))
    ok(writer.retract(base))
    assert stale(near) == [(base, f"retracted; your {middle} rests on it")]
    assert stale(far) == [(base, f"retracted; your {top} rests on it")]
    assert stale(aside) == stale(writer) == []


def test_one_who_was_served_it_and_built_on_it_is_told_once(field, writer, reader, served):
    subscription = reader.subscribe("context.stale", "memory.recorded")
    own = reader.record("So ten seats fit the budget.", relations=link("depends_on", served))
    ok(writer.retract(served))
    assert stale(reader) == [(served, f"retracted; your {own} rests on it")]
    last = writer.record("The end.")
    with open_stream("sse", field, subscription) as stream:
        assert stream.units_until(last) == [served, last]


def test_a_dispute_that_has_ended_well_is_no_news(writer, reader, served):
    writer.record("Nobody pays that.", relations=link("contradicts", served))
    ok(writer.dismiss(writer.detect()[0]["id"]))
    assert stale(reader) == []


def test_a_notice_gives_away_nothing_hidden(writer, reader, served):
    secret = writer.record("Nobody pays that.", relations=link("contradicts", served), classification="SENSITIVE")
    assert stale(reader) == []
    ok(writer.merge(writer.detect(secret)[0]["id"], "last_write_wins"))
    assert stale(reader) == [(served, "superseded")]


def test_a_hidden_or_ended_conflict_does_not_take_the_place_of_an_open_one(writer, reader, served):
    first = writer.detect(writer.record("Nobody pays that.", relations=link("contradicts", served)))[0]["id"]
    ok(writer.dismiss(writer.detect(writer.record("It is free.", relations=link("contradicts", served)))[0]["id"]))
    writer.record("We give rebates.", relations=link("contradicts", served), classification="SENSITIVE")
    assert stale(reader) == [(served, f"contested in {first}")]


def test_the_replacement_is_the_one_that_holds_now_and_building_on_the_old_is_warned_of(writer, reader, served):
    last = writer.record(
        "Third.", relations=link("supersedes", writer.record("Second.", relations=link("supersedes", served)))
    )
    assert stale(reader) == [(served, f"superseded by {last}")]
    made = ok(reader.send("RECORD", finding(relations=link("depends_on", served))))
    assert [warning["code"] for warning in made["warnings"]] == ["STALE_TARGET"]


def test_notices_keep_to_the_budget_and_the_rest_wait(writer, reader):
    units = [writer.record(f"Note {name}.") for name in ("alpha", "bravo", "charlie", "delta", "echo", "foxtrot")]
    reader.attune()
    for unit_id in units:
        ok(writer.retract(unit_id))
    first = reader.attune(max_tokens=200)
    assert 0 < first["context_budget"]["tokens_used"] <= 200
    assert first["stale_omitted"] == 6 - len(first["stale"]) > 0
    assert sorted([each["memory_unit_id"] for each in first["stale"]] + [each for each, _ in stale(reader)]) == sorted(
        units
    )


def test_what_was_served_and_what_was_heard_outlive_a_restart(tmp_path, database_url):
    with FieldProcess(tmp_path, database_url) as node:
        writer, reader = node.operator.register("writer"), node.operator.register("reader")
        heard, unheard = writer.record(PRICE), writer.record("Lunch is at noon.")
        reader.attune()
        ok(writer.retract(heard))
        assert stale(reader) == [(heard, "retracted")]
        node.stop()
        node.start()
        ok(writer.retract(unheard))
        assert stale(reader) == [(unheard, "retracted")]
