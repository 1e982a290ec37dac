"""REPLAY."""

from types import SimpleNamespace

import pytest

from tests.support.client import about, link, ok, refused
from tests.support.field import FieldProcess


@pytest.fixture
def story(field):
    scout, critic, chief = (field.register(name, session="launch") for name in ("scout", "critic", "chief"))
    ok(chief.task("create", "research"))
    ok(chief.task("create", "decide", depends_on=["research"]))
    survey = scout.record("The survey had 900 replies.", intent=about("research"))
    demand = scout.record("Demand is strong in Spain.", relations=link("depends_on", survey))
    aside = scout.record("The office moves in May.")
    doubt = critic.record("Those who replied were all fans.", relations=link("contradicts", demand))
    conflict = critic.detect()[0]["id"]
    ok(chief.merge(conflict, "authority", winner_id=demand, rationale="The sample was random"))
    chief.attune()
    decision = chief.record(
        "We launch in Spain.", type="decision", intent=about("decide"), relations=link("depends_on", demand)
    )
    later = scout.record("It rained.")
    chief.attune()
    auditor = field.register("auditor", session="launch", authority=0)
    return SimpleNamespace(**locals())


def told(response, kind="memory.recorded"):
    return [event["memory_unit_id"] for event in ok(response)["timeline"] if event["event_type"] == kind]


def test_depth_decides_how_far_it_goes(story):
    summary, detailed, full = (
        story.auditor.replay(story.decision, "decision", depth) for depth in ("summary", "detailed", "full_trace")
    )
    assert told(detailed) == [story.demand, story.decision]
    assert told(full) == [story.survey, story.demand, story.doubt, story.decision]
    assert ok(summary) == ok(detailed) | {"timeline": []}
    assert "We launch in Spain" in ok(summary)["summary"]
    assert ok(full)["agents_involved"] == ["scout", "critic", "chief"]
    epochs = [event["epoch"] for event in ok(full)["timeline"]]
    assert epochs == sorted(epochs) and len(epochs) == ok(full)["total_events"]


def test_a_full_trace_shows_what_the_author_had_been_served_before(story):
    assert sorted(told(story.auditor.replay(story.decision), "context.served")) == sorted(
        [story.survey, story.demand, story.aside]
    )


def test_a_conflict_is_told_with_how_it_ended(story):
    timeline = ok(story.auditor.replay(story.conflict, "conflict", "detailed"))["timeline"]
    timeline = [event for event in timeline if event["event_type"] != "memory.recorded"]
    assert [event["event_type"] for event in timeline] == [
        "conflict.detected", "memory.contested", "memory.contested", "conflict.resolved", "memory.superseded"
    ]  # fmt: skip
    assert "by authority" in timeline[-2]["description"] and "The sample was random" in timeline[-2]["description"]


def test_a_task_is_told_with_its_units_and_in_full_with_the_tasks_before_it(story):
    def tasks(depth):
        timeline = ok(story.auditor.replay("decide", "task", depth))["timeline"]
        return [event["task_id"] for event in timeline if event["event_type"] == "task.state_changed"]

    assert (tasks("detailed"), tasks("full_trace")) == (["decide"], ["research", "decide"])
    assert story.decision in told(story.auditor.replay("decide", "task", "detailed"))


def test_a_session_is_told_to_its_members(story, reader):
    assert len(told(story.auditor.within(None).replay("launch", "session", "detailed"))) == 6
    refused(reader.replay("launch", "session"), 404, "SESSION_NOT_FOUND")


@pytest.mark.parametrize(
    ("target", "code"),
    [("memory_unit", "UNIT"), ("decision", "UNIT"), ("conflict", "CONFLICT"), ("task", "TASK"), ("session", "SESSION")],
)
def test_an_unknown_target_is_not_found(reader, target, code):
    refused(reader.replay("nothing", target), 404, f"{code}_NOT_FOUND")


def test_a_chain_that_is_too_long_is_an_error_never_a_part(tmp_path):
    with FieldProcess(tmp_path, env={"ATTUNE_MAX_REPLAY": 5, "ATTUNE_ENTAILMENT_MODEL": "none"}) as node:
        writer = node.operator.register("writer", session="long")
        last = writer.record("First.", confidence=None)
        for _ in range(6):
            last = writer.record("And then.", confidence=None, relations=link("depends_on", last))
        for attempt in (writer.replay(last), writer.replay("long", "session", "detailed")):
            refused(attempt, 413, "REPLAY_TOO_LARGE")
        assert ok(writer.replay("long", "session", "summary"))["total_events"] == 10


def test_a_hidden_unit_leads_nowhere(field, writer, reader):
    host, outside = writer.within("room"), writer.record("Acme is for sale.")
    ok(host.manage("create", inherit=True))
    host.record("We bid tomorrow.", classification="SENSITIVE", relations=link("depends_on", outside))
    assert told(field.register("member", session="room").replay("room", "session")) == []
