"""COMPACT's archive and summarize, and retention. Purge is in `test_erasure`."""

import json
import time

import pytest

from tests.support.client import about, given, link, listed, ok, refused, status, unit
from tests.support.field import FieldProcess

DATABASE = ["The orders database is slow at night.", "Database queries for orders lack an index."]
LUNCH = ["The canteen serves soup for lunch.", "Lunch in the canteen includes a salad."]


def affected(response):
    return ok(response)["units_affected"]


def test_archived_units_come_only_on_request(field, writer, reader):
    old, new = writer.record(DATABASE[0]), writer.record(LUNCH[0])
    before = status(field)["epoch"]
    assert affected(writer.compact("archive", max_age_epochs=1)) == 1
    assert given(reader.attune()) == [new]
    assert {*given(reader.attune(include_archived=True))} == {*given(reader.attune(as_of_epoch=before))} == {old, new}
    assert unit(field, old)["archived"] is True


@pytest.mark.parametrize("strategy", ["archive", "summarize"])
def test_what_is_contested_hidden_binding_or_elsewhere_is_left_alone(field, writer, reader, strategy):
    writer.record("Nobody agrees.", relations=link("contradicts", writer.record()))
    writer.record(LUNCH[0], classification="SENSITIVE")
    field.register("human", authority=10).record("Stop at five.", type="human_directive")
    field.register("other", session="elsewhere").record()
    assert affected(reader.compact(strategy, max_age_epochs=0)) == 0
    refused(reader.compact(strategy, session_id="elsewhere"), 404, "SESSION_NOT_FOUND")


@pytest.mark.parametrize(
    "filter", [{}, {"types": []}, {"unit_ids": [], "agent_id": "writer"}, {"max_age_epochs": None}]
)
def test_an_empty_filter_is_refused(writer, filter):
    refused(writer.compact("archive", **filter), 422, "INVALID_PAYLOAD")


def test_each_strategy_takes_its_authority(field, writer):
    refused(field.register("junior", authority=4).compact("archive", agent_id="writer"), 403, "FORBIDDEN")
    refused(writer.compact("purge", agent_id="writer"), 403, "FORBIDDEN")


def test_a_summary_for_each_topic_quotes_and_links_its_originals(field, writer, reader):
    texts = [DATABASE[0], LUNCH[0], DATABASE[1], LUNCH[1]]
    originals = {writer.record(text, intent=about("week")): text for text in texts}
    ok(writer.retract(writer.record("The orders database is haunted.", intent=about("week"))))
    done = ok(writer.compact("summarize", agent_id="writer"))
    assert (done["units_affected"], done["synthesis_units_created"]) == (5, 2)
    assert sorted(given(reader.attune())) == sorted(done["synthesis_unit_ids"])
    for summary_id, topic in zip(done["synthesis_unit_ids"], (DATABASE, LUNCH), strict=True):
        summary = unit(field, summary_id)
        assert [(each["type"], originals[each["target_id"]]) for each in summary["relations"]] == [
            ("elaborates", text) for text in topic
        ]
        assert summary["content"].splitlines() == [f"Finding by writer: {text}" for text in topic]


def test_a_summary_is_no_more_public_than_its_originals(field, writer, reader):
    writer.record(DATABASE[0])
    writer.record(DATABASE[1], classification="SENSITIVE")
    ok(writer.compact("summarize", agent_id="writer"))
    assert [each["content"] for each in listed(reader, "units", type="synthesis")] == [
        f"Finding by writer: {DATABASE[0]}"
    ]


def test_a_summary_falls_with_an_original_and_the_others_come_back(writer, reader):
    wrong, right = (writer.record(text) for text in DATABASE)
    ok(writer.compact("summarize", agent_id="writer"))
    ok(writer.retract(wrong))
    assert given(reader.attune()) == [right]


def test_retention_rules_run_by_themselves(tmp_path, database_url):
    rules = [
        {"strategy": "summarize", "older_than_days": 1e-6, "types": ["observation"]},
        {"strategy": "purge", "older_than_days": 1e-6, "status": ["retracted"]},
        {"strategy": "purge", "older_than_days": 1},
    ]
    env = {"ATTUNE_RETENTION": json.dumps(rules), "ATTUNE_RETENTION_SECONDS": 0.1, "ATTUNE_ENTAILMENT_MODEL": "none"}
    with FieldProcess(tmp_path, database_url, env=env) as node:
        writer = node.operator.register("writer", session="work")
        writer.record(LUNCH[0], type="observation")
        writer.record(DATABASE[0])
        ok(writer.retract(writer.record(DATABASE[1])))
        wanted, deadline = [("finding", False), ("observation", True), ("synthesis", False)], time.monotonic() + 30
        while (kept := sorted((each["type"], "archived" in each) for each in listed(writer, "units"))) != wanted:
            assert time.monotonic() < deadline, kept


def test_originals_come_back_when_their_summary_is_retracted_or_one_of_them_is_contradicted(writer, reader):
    original = writer.record(DATABASE[0])
    ok(writer.retract(*ok(writer.compact("summarize", agent_id="writer"))["synthesis_unit_ids"]))
    assert given(reader.attune()) == [original]
    ok(writer.compact("summarize", agent_id="writer"))
    rival = writer.record("It has never been quicker.", relations=link("contradicts", original))
    assert {*given(reader.attune())} == {original, rival}


def test_a_summary_is_no_way_around_a_human(field, writer, reader):
    human = field.register("human", authority=10)
    human.record("Stop at five.", type="human_directive")
    original = writer.record(DATABASE[0])
    (summary,) = ok(human.compact("summarize", max_age_epochs=0))["synthesis_unit_ids"]
    reader.record("It has never been quicker.", relations=link("contradicts", summary))
    ok(reader.merge(reader.detect(summary)[0]["id"], "human_escalation"))
    ok(writer.retract(original))
    assert [conflict["status"] for conflict in reader.detect(summary)] == ["escalated"]


def test_summarizing_takes_nothing_from_a_role_that_is_shown_no_syntheses(field, writer):
    host = writer.within("room")
    ok(host.manage("create", role_visibility={"clerk": ["finding"]}))
    original = host.record()
    assert affected(host.compact("summarize", agent_id="writer")) == 0
    assert given(field.register("clerk", role="clerk", session="room").attune()) == [original]
