"""MERGE and dismissal."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.client import finding, given, link, ok, refused, sure, unit
from tests.support.streams import open_stream


@pytest.fixture
def dispute(field):
    """Opens one between two agents of authority 4."""
    ann, ben = field.register("ann", authority=4), field.register("ben", authority=4)

    def dispute(first=None, second=None, by=ann):
        a = by.record("Use the blue design.", **(first or {}))
        made = ok(
            ben.send("RECORD", finding("Customers dislike it.", relations=link("contradicts", a), **(second or {})))
        )
        return SimpleNamespace(a=a, b=made["memory_unit_id"], id=made["conflicts_detected"][0], ann=ann, ben=ben)

    return dispute


@pytest.fixture
def judge(field):
    return field.register("judge", authority=6)


@pytest.fixture
def human(field):
    return field.register("human", authority=10)


def statuses(field, case):
    return unit(field, case.a)["status"], unit(field, case.b)["status"]


@pytest.mark.parametrize(
    ("strategy", "first", "winner"),
    [
        ("last_write_wins", sure(0.99), "b"),
        ("confidence_weighted", sure(0.9), "a"),
        ("confidence_weighted", sure(0.7), "b"),
        ("evidence_count", sure(0.1, evidence=["survey"]), "a"),
    ],
)
def test_the_strategy_finds_the_winner(field, dispute, judge, strategy, first, winner):
    case = dispute({"confidence": first})
    won, lost = (case.a, case.b) if winner == "a" else (case.b, case.a)
    refused(judge.merge(case.id, strategy, winner_id=lost), 409, "MERGE_FAILED")
    merged = ok(judge.merge(case.id, strategy))
    assert merged["status"] == merged["conflict"]["status"] == "resolved"
    assert (
        merged["conflict"]["resolution"].items()
        >= {"strategy": strategy, "winner_id": won, "resolved_by": "judge"}.items()
    )
    assert merged["side_effects"] == {
        "superseded_units": [lost],
        "new_unit_id": None,
        "notified_agents": ["ann", "ben"],
    }
    assert (unit(field, won)["status"], unit(field, lost)["status"]) == ("active", "superseded")
    assert ok(field.get(f"/v1/conflicts/{case.id}")) == merged["conflict"]
    refused(judge.merge(case.id, strategy), 409, "INVALID_TRANSITION")


def test_only_live_support_is_evidence(dispute, judge, writer):
    case = dispute()
    writer.record("The survey agrees.", relations=link("supports", case.a))
    for _ in range(2):
        writer.record("Perhaps?", confidence=None, relations=link("supports", case.b))
    for text in ("So does sales.", "And so does support."):
        ok(writer.retract(writer.record(text, relations=link("supports", case.b))))
    assert ok(judge.merge(case.id, "evidence_count"))["conflict"]["resolution"]["winner_id"] == case.a


@pytest.mark.parametrize("strategy", ["confidence_weighted", "evidence_count", "human_escalation"])
def test_a_tie_escalates_and_then_only_a_human_decides(field, dispute, judge, human, strategy):
    case = dispute()
    before = judge.attune()
    escalated = ok(judge.merge(case.id, strategy))
    assert judge.attune(as_of_epoch=before["epoch"])["conflicts"] == before["conflicts"]
    assert judge.attune()["conflicts"] == [escalated["conflict"]]
    assert (escalated["status"], escalated["conflict"]["escalation"]) == ("escalated", "It is better founded")
    assert statuses(field, case) == ("contested", "contested")
    for attempt in (judge.merge(case.id, "last_write_wins"), judge.dismiss(case.id), case.ann.retract(case.a)):
        refused(attempt, 403, "FORBIDDEN")
    assert human.merge(case.id, strategy).status_code == 409
    ok(human.merge(case.id, "authority", winner_id=case.a))
    assert statuses(field, case) == ("active", "superseded")


def test_authority_must_match_both_authors(field, dispute, judge, human):
    case = dispute(by=field.register("lead", authority=8))
    refused(case.ben.merge(case.id, "last_write_wins"), 403, "FORBIDDEN")
    refused(judge.merge(case.id, "authority", winner_id=case.b), 403, "FORBIDDEN")
    assert ok(human.merge(case.id, "authority", winner_id=case.b))["status"] == "resolved"


def test_a_synthesis_replaces_both_and_takes_their_highest_class(field, dispute, judge):
    case = dispute(second={"classification": "INTERNAL"})
    effects = ok(judge.merge(case.id, "synthesis", synthesis="Use blue for print alone."))["side_effects"]
    made = unit(field, effects["new_unit_id"])
    assert (made["type"], made["classification"], made["status"]) == ("synthesis", "INTERNAL", "active")
    assert [each["target_id"] for each in made["relations"]] == effects["superseded_units"] == [case.a, case.b]
    assert given(case.ann.attune()) == [made["id"]]


def test_each_agent_has_one_vote_and_a_majority_of_three_decides(field, dispute, reader):
    case = dispute()
    for voter, choice in [(case.ann, case.a), (case.ann, case.a), (case.ann, case.a), (case.ben, case.b)]:
        pending = ok(voter.merge(case.id, "vote", winner_id=choice))
        assert (pending["status"], pending["conflict"]["status"]) == ("pending_vote", "resolving")
    decided = ok(reader.merge(case.id, "vote", winner_id=case.b))
    assert decided["conflict"]["votes"] == {"ann": case.a, "ben": case.b, "reader": case.b}
    assert statuses(field, case) == ("superseded", "active")


def test_no_strategy_lets_an_agent_retire_a_directive(field, dispute, judge, human):
    case = dispute({"type": "human_directive"}, by=human)
    refused(judge.merge(case.id, "last_write_wins"), 403, "FORBIDDEN")
    refused(judge.merge(case.id, "synthesis", synthesis="A bit of both."), 403, "FORBIDDEN")
    votes = [ok(voter.merge(case.id, "vote", winner_id=case.b))["status"] for voter in (case.ann, case.ben, judge)]
    assert votes == ["pending_vote", "pending_vote", "escalated"]
    assert statuses(field, case) == ("contested", "contested")


def test_a_winner_stays_contested_while_another_conflict_holds_it(field, dispute, judge, writer):
    case = dispute()
    writer.record("Nobody was asked.", relations=link("contradicts", case.b))
    ok(judge.merge(case.id, "last_write_wins"))
    assert statuses(field, case) == ("superseded", "contested")


def test_of_racing_merges_one_wins(field, dispute, judge):
    case = dispute()
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda winner: judge.merge(case.id, "authority", winner_id=winner), [case.a, case.b] * 4)
        )
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 7
    assert sorted(statuses(field, case)) == ["active", "superseded"]


def test_the_authors_hear_whatever_their_threshold(field, dispute, judge, transport):
    case = dispute()
    subscription = case.ann.subscribe("conflict.escalated", "conflict.resolved", "memory.superseded", min_relevance=1)
    ok(judge.merge(case.id, "human_escalation"))
    ok(field.register("human", authority=10).merge(case.id, "last_write_wins"))
    with open_stream(transport, field, subscription) as stream:
        heard = stream.take(3)
    assert [each["event"] for each in heard] == ["conflict.escalated", "conflict.resolved", "memory.superseded"]
    assert heard[2]["replaced_by"] == case.b


def test_a_dismissal_frees_both_and_can_be_repeated(field, dispute, judge):
    case = dispute()
    refused(case.ann.dismiss(case.id), 403, "FORBIDDEN")
    dismissed = ok(judge.dismiss(case.id))
    assert dismissed["conflict"]["resolution"].items() >= {"dismissed": True, "winner_id": None}.items()
    assert ok(judge.dismiss(case.id)) == dismissed
    assert statuses(field, case) == ("active", "active")


def test_a_conflict_that_cannot_be_seen_is_not_found(dispute, judge):
    case = dispute(second={"classification": "SENSITIVE"})
    for conflict_id in (case.id, "conflict-0"):
        for attempt in (judge.merge(conflict_id, "last_write_wins"), judge.dismiss(conflict_id)):
            refused(attempt, 404, "CONFLICT_NOT_FOUND")


@pytest.mark.parametrize(
    ("strategy", "resolution", "key"),
    [
        ("authority", {}, "winner_id"),
        ("vote", {"winner_id": "mem-0"}, "winner_id"),
        ("synthesis", {}, "synthesis"),
        ("last_write_wins", {"synthesis": "Both"}, "synthesis"),
        ("last_write_wins", {"rationale": " "}, "rationale"),
        ("coin_toss", {}, "strategy"),
    ],
)
def test_a_faulty_merge_is_refused_by_key(dispute, judge, strategy, resolution, key):
    assert key in refused(judge.merge(dispute().id, strategy, **resolution), 422, "INVALID_PAYLOAD")["message"]
