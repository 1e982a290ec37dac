"""What an answer holds, in small spaces and in one that is large enough to be shortlisted."""

import itertools
import random

import pytest

from tests.support.client import about, entry, finding, given, link
from tests.support.streams import open_stream

POOL = "The connection pool of the orders database ran dry under load."


def chatter(count):
    who = ["The caterer", "A courier", "The florist", "Our landlord", "The choir", "A plumber", "The gardener"]
    did = ["cancelled", "confirmed", "postponed", "paid for", "asked about", "forgot", "praised", "photographed"]
    what = ["the picnic", "the curtains", "the bicycles", "the piano", "the mural", "the tulips", "the raffle"]
    where = ["in Ghent", "upstairs", "by the lake", "at the fair"]
    texts = [f"{' '.join(words)}." for words in itertools.product(who, did, what, where)]
    return random.Random(1).sample(texts, count)


def test_one_fact_after_800_words_of_filler_is_found_by_a_paraphrase(writer, reader):
    long = writer.record(" ".join(chatter(130)) + " The backup generator failed because its diesel had frozen.")
    writer.record_all(finding(text) for text in ["The lights in the lobby were replaced.", POOL, *chatter(10)])
    assert given(reader.attune("emergency power broke down in cold weather"))[0] == long


def test_a_budget_for_two_short_units_is_neither_empty_nor_overdrawn(writer, reader):
    short = [writer.record("The pool holds twenty connections."), writer.record("Waiting for the pool times out.")]
    budget = reader.attune("pool")["context_budget"]["tokens_used"] + 20
    writer.record(f"{POOL} " * 230)
    answer = reader.attune("pool", max_tokens=budget)
    assert set(given(answer)) & set(short)
    assert answer["context_budget"]["tokens_used"] <= budget


def test_true_repeats_take_one_slot_and_say_so(field, writer, reader):
    repeats = [field.register(f"scout-{number}").record(POOL) for number in range(5)]
    others = [writer.record(POOL, intent=about("other-task")), writer.record(POOL.replace("orders", "users"))]
    answer = reader.attune("database pool")
    assert sorted(given(answer)) == sorted([repeats[-1], *others])
    assert entry(answer, repeats[-1])["repeats"] == 5
    assert "recorded 5 times" in entry(answer, repeats[-1])["relevance_reason"]
    assert given(reader.attune(catch_up=True, max_units=2)) == repeats[1::-1]


def test_a_contested_repeat_stands_for_the_others(writer, reader):
    first, second = writer.record(POOL), writer.record(POOL)
    writer.record("Lunch is at noon.", relations=link("contradicts", first))
    assert {first, second} & set(given(reader.attune("database pool"))) == {first}


def test_a_constraint_of_the_task_is_not_crowded_out(writer, reader):
    rule = writer.record("Nothing ships on a Friday.", type="constraint", intent=about("fix"))
    writer.record_all(finding(f"{POOL} Case {number}.", intent=about("fix")) for number in range(12))
    assert rule in given(reader.attune("database pool", max_units=4, active_task_id="fix"))
    assert rule not in given(reader.attune("database pool", max_units=4))


def test_what_an_agent_may_not_read_moves_no_score(sqlite_node):
    def scores(secret):
        field = sqlite_node.new_field()
        writer, reader = field.register("writer"), field.register("reader")
        seen = writer.record("The merger talks are going on.", intent=about("deal"))
        writer.record(secret, classification="SENSITIVE", intent=about("deal"), relations=link("elaborates", seen))
        return [(each["relevance_score"], each["signals"]) for each in reader.attune("merger with Initech")["record"]]

    assert scores("We are buying Initech in a merger.") == scores("The plants need water.")


def test_a_retracted_or_hidden_answer_leaves_a_question_open(writer, reader):
    question = writer.record("Who owns the pager?", type="question")
    writer.record("Security does.", relations=link("answers", question), classification="SENSITIVE")
    writer.retract(writer.record("Nobody does.", relations=link("answers", question)))
    assert given(reader.attune(temporal_layers=["future"])) == [question]


def test_push_gives_the_score_that_attune_gives(field, writer):
    reader = field.register("dba", role="database administrator", interests=["connection limits"])
    subscription = reader.subscribe("memory.recorded")
    unit = writer.record(POOL, relations=link("informs", reader.record("The orders database has two replicas.")))
    with open_stream("sse", field, subscription) as stream:
        pushed = stream.until(unit)[-1]["relevance_score"]
    assert pushed == entry(reader.attune(role="database administrator"), unit)["relevance_score"]


@pytest.fixture(scope="module")
def large(sqlite_node):
    field = sqlite_node.new_field()
    writer = field.register("writer")
    units = {
        "pool": writer.record(POOL, intent=about("fix")),
        "reply": writer.record("Yes, twice.", intent=about("fix")),
        "rule": writer.record("Nothing ships on a Friday.", type="constraint", intent=about("launch")),
        "dated": writer.record("A pipe burst.", occurred_at="2021-06-09"),
    }
    alone = entry(field.register("reader").attune("database pool exhausted", recency_weight=0), units["pool"])
    texts = chatter(1200)
    for start in range(0, len(texts), 400):
        units["last"] = writer.record_all(map(finding, texts[start : start + 400]))[-1]
    return field.agent("reader"), units, alone["relevance_score"]


def test_a_score_is_much_the_same_in_a_large_space_as_in_an_empty_one(large):
    reader, units, alone = large
    answer = reader.attune("database pool exhausted", recency_weight=0, relevance_threshold=0.6)
    assert given(answer) == [units["pool"]]
    assert answer["record"][0]["relevance_score"] == pytest.approx(alone, abs=0.08)
    assert given(reader.attune("quantum error correction", relevance_threshold=0.3)) == []


@pytest.mark.parametrize(
    ("wanted", "hint", "scope"),
    [
        ("pool", "too many clients for the SQL server", {}),
        ("pool", None, {"interests": ["gardening tools", "databases"]}),
        ("reply", "database connection pool", {}),
        ("rule", "the florist", {"active_task_id": "launch"}),
        ("dated", "what happened on 9 June 2021", {}),
        ("last", "database", {"recency_weight": 1}),
    ],
)
def test_the_shortlist_keeps_what_each_signal_would_choose(large, wanted, hint, scope):
    reader, units, _ = large
    answer = reader.attune(hint, max_units=5, **scope)
    assert units[wanted] in given(answer)
    assert answer["context_budget"]["units_available"] == 1204


def test_a_shortlisted_unit_scores_as_if_all_had_been_scored(large):
    reader, units, _ = large
    few, many = (reader.attune("database connection pool", max_units=count) for count in (5, 1000))
    assert few["record"][:2] == many["record"][:2]
    assert given(few)[:2] == [units["pool"], units["reply"]]
