"""ATTUNE, and each field of its scope. These check what a ranker must do, never its exact scores."""

import json

import pytest

from tests.support.client import finding, given, link, ok, refused, status, unit

TOPICS = {
    "database": "The database ran out of connections during the nightly import.",
    "pricing": "Customers say that the annual subscription is too expensive.",
    "hiring": "Two backend engineers accepted our job offers.",
    "office": "The office kitchen is being repainted on Friday.",
}


@pytest.fixture
def units(writer):
    return {topic: writer.record(content) for topic, content in TOPICS.items()}


def scores(attunement):
    return {scoped["memory_unit"]["id"]: scoped["relevance_score"] for scoped in attunement["record"]}


def test_an_empty_field_gives_an_empty_answer(field, reader):
    attunement = reader.attune("anything")
    assert attunement.items() >= {"status": "ok", "record": [], "epoch": status(field)["epoch"]}.items()
    assert attunement["context_budget"].items() >= {"units_available": 0, "tokens_budget": None}.items()


def test_units_come_best_first_and_say_why(reader, units):
    attunement = reader.attune("Why did the database import fail?")
    ranked = list(scores(attunement).values())
    assert given(attunement)[0] == units["database"]
    assert ranked == sorted(ranked, reverse=True)
    assert 0 <= ranked[-1] < ranked[0] <= 1
    assert all(scoped["relevance_reason"] and scoped["signals"] for scoped in attunement["record"])


def test_a_hint_with_no_word_in_common_finds_its_unit(field, reader, units):
    if status(field)["ranking"] != "hybrid":
        pytest.skip("the embedding model could not be had")
    assert given(reader.attune("buyers complain about high cost"))[0] == units["pricing"]


def test_an_off_topic_field_scores_low_throughout(reader, units):
    assert max(scores(reader.attune("How do penguins incubate their eggs?")).values()) < 0.6


def test_max_units_cuts_after_sorting(reader, units):
    attunement = reader.attune("job offers", max_units=1)
    assert given(attunement) == [units["hiring"]]
    assert attunement["context_budget"].items() >= {"units_returned": 1, "units_available": 4}.items()


def test_the_role_steers(reader, units):
    assert given(reader.attune(role="database administrator"))[0] == units["database"]
    assert given(reader.attune(role="subscription pricing manager"))[0] == units["pricing"]


def test_interests_default_to_the_agents_own(field, units):
    agent = field.register("agent", interests=["subscription prices"])
    assert given(agent.attune())[0] == units["pricing"]
    assert given(agent.attune(interests=["engineer job offers"]))[0] == units["hiring"]


def test_the_active_task_lifts_its_units(writer, reader):
    made = {
        task: writer.record(f"Step {task} is under way.", intent={"purpose": "Report", "task_id": task})
        for task in "AB"
    }
    for task in made:
        assert given(reader.attune(active_task_id=task))[0] == made[task]


def test_the_threshold_drops_what_scores_below_it(reader, units):
    best, second, *_ = scores(reader.attune("database connections")).values()
    attunement = reader.attune("database connections", relevance_threshold=(best + second) / 2)
    assert given(attunement) == [units["database"]]
    assert attunement["context_budget"]["units_available"] == 1


def test_recency_weight_runs_from_ignoring_age_to_letting_it_dominate(field, writer, reader, units):
    notes = [writer.envelope("RECORD", finding(f"Visitor badge {n} was returned.")) for n in range(30)]
    ok(field.post("/v1/record/batch", {"messages": notes}))
    assert given(reader.attune("database connections", recency_weight=0))[0] == units["database"]
    assert given(reader.attune("database connections", recency_weight=1))[0] not in units.values()


def test_own_units_come_only_on_request(writer, units):
    assert given(writer.attune()) == []
    assert set(given(writer.attune(include_own=True))) == set(units.values())


def test_a_draft_is_marked_and_ranked_lower(writer, reader):
    committed, draft = (
        writer.record("Dock 4 floods in spring."),
        writer.record("Dock 5 floods in spring.", mode="draft"),
    )
    attunement = reader.attune("Which dock floods?", recency_weight=0)
    assert given(attunement) == [committed, draft]
    assert attunement["record"][1]["memory_unit"]["status"] == "draft"


def test_types_filter(writer, reader, units):
    decision = writer.record("We move the import to Sunday.", type="decision")
    assert given(reader.attune(types=["decision", "constraint"])) == [decision]


def test_the_future_is_intentions_and_unanswered_questions(writer, reader):
    intention = writer.record("I will call the carrier.", type="intention")
    unanswered = writer.record("Who holds the lease?", type="question")
    answered = writer.record("When does Lyon ship?", type="question")
    answer = writer.record(relations=link("answers", answered))
    assert set(given(reader.attune(temporal_layers=["future"]))) == {intention, unanswered}
    assert set(given(reader.attune(temporal_layers=["present", "past"]))) == {answered, answer}
    assert given(reader.attune(temporal_layers=["past"])) == []


def test_since_epoch_is_exclusive_in_the_scope_and_beside_it(field, reader, units):
    since = unit(field, units["hiring"])["epoch"]
    beside = ok(reader.send("ATTUNE", {"scope": {"role": "analyst", "max_units": 9}, "since_epoch": since}))
    assert given(reader.attune(since_epoch=since)) == given(beside) == [units["office"]]


def test_polling_never_repeats_a_unit(writer, reader, units):
    epoch = reader.attune()["epoch"]
    assert given(reader.attune(since_epoch=epoch)) == []
    new = writer.record()
    assert given(reader.attune(since_epoch=epoch)) == [new]


def test_catching_up_misses_nothing(reader, units):
    first = reader.attune("office kitchen", catch_up=True, since_epoch=0, max_units=3)
    rest = reader.attune("office kitchen", catch_up=True, since_epoch=first["epoch"], max_units=3)
    assert (first["has_more"], set(given(first))) == (True, {units["database"], units["pricing"], units["hiring"]})
    assert (rest["has_more"], given(rest)) == (False, [units["office"]])


def test_as_of_epoch_shows_the_statuses_of_that_time(field, writer, reader):
    def seen(epoch):
        attunement = reader.attune(as_of_epoch=epoch)
        units = [scoped["memory_unit"] for scoped in attunement["record"]]
        return {each["id"]: each["status"] for each in units}, [each["status"] for each in attunement["conflicts"]]

    claim = writer.record("The gate code works.")
    counter = writer.record("The gate code fails.", relations=link("contradicts", claim))
    ok(writer.retract(claim))
    assert seen(unit(field, claim)["epoch"]) == ({claim: "active"}, [])
    assert seen(unit(field, counter)["epoch"]) == ({claim: "contested", counter: "contested"}, ["detected"])
    assert seen(status(field)["epoch"]) == ({counter: "active"}, [])


def test_formats_give_less_and_less(writer, reader):
    content = " ".join(f"Shelf {n} was restocked." for n in range(100))
    made = writer.record(content)
    full, summary, bare = (reader.attune(format=name)["record"][0] for name in ("full", "summary", "ids_only"))
    assert [each["format"] for each in (full, summary, bare)] == ["full", "summary", "ids_only"]
    assert full["memory_unit"]["content"] == content
    assert 0 < len(summary["memory_unit"]["content"]) < len(content)
    assert bare["memory_unit"] == {"id": made}


def test_the_token_budget_is_never_exceeded(reader, units):
    returned = set()
    for budget in 1, 100, 250, 500, 5000:
        attunement = reader.attune("database", max_tokens=budget)
        spent = attunement["context_budget"]
        assert spent["tokens_used"] <= spent["tokens_budget"] == budget
        if attunement["record"]:  # no tokenizer packs more than six characters of JSON into a token
            assert spent["tokens_used"] >= len(json.dumps(attunement["record"], separators=",:")) / 6
        returned.add(spent["units_returned"])
    assert returned > {0, 4}


def test_a_unit_too_big_for_the_budget_does_not_empty_the_answer(writer, reader):
    writer.record("The pump leaks oil.")
    writer.record("The pump is due for service.")
    budget = reader.attune("pump")["context_budget"]["tokens_used"]
    writer.record("The pump was inspected again. " * 500)
    spent = reader.attune("pump inspected", max_tokens=budget)["context_budget"]
    assert spent["units_returned"] > 0
    assert spent["tokens_used"] <= budget


@pytest.mark.parametrize(
    "change", [{"role": None}, {"max_units": 0}, {"recency_weight": 1.5}, {"temporal_layers": ["someday"]}], ids=str
)
def test_a_faulty_scope_is_refused_by_key(sqlite_node, change):
    answer = sqlite_node.new_field().register("agent").send("ATTUNE", {"scope": {"role": "a", "max_units": 5} | change})
    assert next(iter(change)) in refused(answer, 422, "INVALID_PAYLOAD")["message"]
