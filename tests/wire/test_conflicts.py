"""Contradicting, superseding and retracting, and DETECT's list."""

from types import SimpleNamespace

import pytest

from tests.support.client import finding, given, ids, link, listed, ok, refused, status, unit


@pytest.fixture
def dispute(field, writer):
    rival = field.register("rival")
    claim = writer.record("The depot holds 900 pallets.")
    answer = ok(rival.send("RECORD", finding("The depot holds 400 pallets.", relations=link("contradicts", claim))))
    (conflict,) = answer["conflicts_detected"]
    return SimpleNamespace(id=conflict, claim=claim, counter=answer["memory_unit_id"], rival=rival)


def statuses(field, *units):
    return [unit(field, each)["status"] for each in units]


def test_contradicts_opens_a_conflict_and_contests_both_units(field, reader, dispute):
    (conflict,) = reader.detect()
    expected = {"id": dispute.id, "status": "detected", "unit_a": dispute.claim, "unit_b": dispute.counter}
    assert conflict.items() >= (expected | {"detected_by": "explicit"}).items()
    assert listed(field, "conflicts") == reader.attune()["conflicts"] == [conflict]
    assert statuses(field, dispute.claim, dispute.counter) == ["contested", "contested"]


def test_a_pair_has_one_conflict(writer):
    claim = writer.record()
    answer = ok(writer.send("RECORD", finding("Lyon never ships.", relations=link("contradicts", claim) * 2)))
    assert len(answer["conflicts_detected"]) == len(writer.detect()) == 1


@pytest.mark.parametrize("relation", ["contradicts", "supersedes"])
def test_a_missing_target_undoes_the_whole_write(field, writer, relation):
    real = writer.record()
    before = status(field)
    relations = link(relation, real) + link(relation, "no-such-unit")
    refused(writer.send("RECORD", finding(relations=relations)), 404, "UNIT_NOT_FOUND")
    assert status(field) == before
    assert statuses(field, real) == ["active"]


def test_a_contested_unit_brings_its_conflict_whatever_the_since_epoch(field, reader, dispute):
    attunement = reader.attune(since_epoch=unit(field, dispute.claim)["epoch"])
    assert (given(attunement), ids(attunement["conflicts"])) == ([dispute.counter], [dispute.id])


def test_an_author_hears_of_a_conflict_over_its_own_unit(field, writer, dispute):
    attunement = writer.attune(since_epoch=status(field)["epoch"])
    assert (given(attunement), ids(attunement["conflicts"])) == ([], [dispute.id])
    cramped = writer.attune(max_tokens=10)
    assert (cramped["conflicts"], cramped["conflicts_omitted"]) == ([], 1)


def test_no_budget_parts_a_contested_unit_from_its_conflict(reader, dispute):
    attunements = [reader.attune(max_tokens=budget) for budget in range(25, 900, 50)]
    assert {(bool(each["record"]), bool(each["conflicts"])) for each in attunements} == {(False, False), (True, True)}


def test_supersedes_retires_its_target(field, writer, reader):
    old = writer.record("The v1 API is active.")
    new = writer.record("The v1 API is retired.", relations=link("supersedes", old))
    assert statuses(field, old, new) == ["superseded", "active"]
    assert given(reader.attune("Is the v1 API active?")) == [new]


def test_a_retracted_unit_is_kept_but_no_longer_given(field, writer, reader):
    made = writer.record()
    assert given(reader.attune()) == [made]
    ok(writer.retract(made))
    assert statuses(field, made) == ["retracted"]
    assert given(reader.attune()) == []


def test_retracting_one_side_closes_the_conflict_and_frees_the_other(field, reader, dispute):
    assert ok(dispute.rival.retract(dispute.counter))["conflicts_closed"] == [dispute.id]
    assert statuses(field, dispute.claim, dispute.counter) == ["active", "retracted"]
    assert listed(field, "conflicts") == reader.attune()["conflicts"] == []
    assert ids(reader.detect(status=["resolved"])) == [dispute.id]


def test_superseding_one_side_closes_the_conflict_and_frees_the_other(field, writer, dispute):
    writer.record("See the recount by the rival.", relations=link("supersedes", dispute.claim))
    assert statuses(field, dispute.claim, dispute.counter) == ["superseded", "active"]
    assert dispute.id not in ids(listed(field, "conflicts"))


def test_a_unit_stays_contested_while_any_conflict_holds_it(field, reader, dispute):
    third = reader.record("There is no depot.", relations=link("contradicts", dispute.claim))
    ok(dispute.rival.retract(dispute.counter))
    assert statuses(field, dispute.claim) == ["contested"]
    ok(reader.retract(third))
    assert statuses(field, dispute.claim) == ["active"]


def test_a_retired_unit_never_comes_back_as_contested(field, writer, reader):
    made = writer.record()
    ok(writer.retract(made))
    assert reader.send("RECORD", finding(relations=link("contradicts", made))).status_code < 500
    assert statuses(field, made) == ["retracted"]
    assert listed(field, "conflicts") == []


def test_detect_filters_its_list(reader, dispute):
    own = reader.record("The canteen opens at noon.")
    reader.record("The canteen opens at one.", relations=link("contradicts", own))
    first, second = reader.detect()
    assert reader.detect(involving_agents=["rival"]) == reader.detect(involving_agents=["writer"]) == [first]
    assert reader.detect(target_id=own) == [second]
    assert first in reader.detect(status=["detected"], types=[first["type"]])
    assert reader.detect(status=["escalated"]) == reader.detect(types=["priority"]) == []
