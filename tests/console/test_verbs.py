"""What the console is told and what it does, on both databases."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.console.tab import Console, dispute, resting_on
from tests.support.client import finding, given, ok, refused
from tests.support.field import FieldProcess

SECRET = "The merger with the Lyon depot closes in March."


@pytest.fixture
def console(field):
    return Console(field)


@pytest.fixture
def pair(field):
    return field.register("one"), field.register("other")


def found(console, **sift):
    return [unit["id"] for unit in console("feed", **sift)["units"]]


def test_the_feed_pages_through_every_unit_the_newest_first(console, pair):
    made = pair[0].record_all([finding(f"Crate {n} has arrived.") for n in range(60)])
    first = console("feed")
    rest = console("feed", cursor=first["next_cursor"])
    assert [unit["id"] for unit in first["units"] + rest["units"]] == made[::-1]
    assert rest["next_cursor"] is None


@pytest.mark.parametrize("query", ["", "crate"])
def test_each_filter_narrows_the_feed_and_a_search(console, field, pair, query):
    plain = pair[0].record("A crate of apples has arrived.")
    decided = pair[1].record("We send each crate by rail.", type="decision")
    inside = field.register("member", session="audit").record("One crate was opened by customs.")
    ok(pair[0].retract(plain))
    assert set(found(console, query=query)) == {plain, decided, inside}
    assert found(console, query=query, session_id="audit") == [inside]
    assert set(found(console, query=query, session_id="")) == {plain, decided}
    assert found(console, query=query, author="one") == found(console, query=query, status="retracted") == [plain]
    assert found(console, query=query, type="decision") == [decided]
    assert found(console, query=query, type="decision", author="one") == []


def test_a_search_goes_by_meaning_and_finds_nothing_purged(console, field, pair):
    wanted, _ = pair[0].record("The lorry broke down on the motorway."), pair[0].record("Lunch is at noon.")
    assert found(console, query="truck engine failure") == found(console, query=f" {wanted} ") == [wanted]
    human = field.register("human", authority=10)
    ok(human.send("COMPACT", {"strategy": "purge", "filter": {"unit_ids": [wanted]}}))
    assert found(console, query="lorry") == []


def test_a_search_finds_a_rare_status_among_many_better_matches(sqlite_node):
    field = sqlite_node.new_field()
    writer = field.register("writer")
    withdrawn = writer.record("Nobody could say, in the end, what had become of the missing crate of pears.")
    ok(writer.retract(withdrawn))
    writer.record_all([finding(f"Crate {n}.", confidence=None) for n in range(400)])
    assert found(Console(field), query="crate", status="retracted") == [withdrawn]


def test_a_console_sees_its_own_field_alone(console, node):
    theirs = node.new_field().register("stranger").record()
    assert found(console) == []
    refused(console.send("trace", unit_id=theirs), 404, "UNIT_NOT_FOUND")
    refused(console.send("keys"), 403, "FORBIDDEN")


def test_a_pulse_waits_for_the_log_to_grow(console, pair):
    before = console("pulse")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(console, "pulse", head=before["head"])
        pair[0].record()
        assert waiting.result()["epoch"] == before["epoch"] + 1


def test_sensitive_text_is_withheld_until_it_is_asked_for_and_that_is_audited(console, field):
    one, other = (field.register(each, authority=8) for each in ("one", "other"))
    confidence = {"score": 0.5, "reasoning": SECRET, "evidence": [SECRET], "assumptions": [SECRET]}
    secret = {"classification": "SENSITIVE", "intent": {"purpose": SECRET}, "confidence": confidence}
    unit, _, conflict = dispute(one, other, SECRET, SECRET.replace("March", "June"), **secret)
    pattern = {"agent_id": "one", "value": SECRET, "name": SECRET, "pattern_type": "x", "classification": "SENSITIVE"}
    ok(field.post("/v1/memory/remember", pattern))
    ok(one.merge(conflict, "human_escalation", rationale=SECRET))
    trail = console("trail")["accesses"]

    looks = [console(verb) for verb in ("feed", "inbox", "patterns")]
    looks += [console("case", conflict_id=conflict), console("trace", unit_id=unit)]
    assert all("SENSITIVE" in str(each) and "merger" not in str(each) for each in looks)
    assert found(console, query="merger") == []
    assert console("trail")["accesses"] == trail

    assert console("reveal", unit_id=unit)["content"] == SECRET
    case = console("case", conflict_id=conflict, reveal=True)
    assert case["sides"][0]["unit"]["content"] == case["conflict"]["escalation"] == SECRET
    added = console("trail")["accesses"][: -len(trail)]
    assert [(each["action"], each["key_id"]) for each in added] == [("read", field.key_id)] * 3


def test_ranking_a_sensitive_unit_is_audited_as_a_search(console, field):
    unit = field.register("writer").record(SECRET, classification="SENSITIVE")
    field.register("cleared", authority=8)
    scope = {"role": "analyst", "max_units": 5}
    assert console("preview", scope=scope, context_hint="merger")["ranking"] == []
    (ranked,) = console("preview", agent_id="cleared", scope=scope, context_hint="merger")["ranking"]
    assert ranked["unit"]["content"] == ""
    assert [(each["action"], each["unit_id"]) for each in console("trail")["accesses"]] == [
        ("search", unit),
        ("write", unit),
    ]


def test_a_conflict_that_can_never_be_settled_does_not_wait(console, field):
    one, other = (field.register(each, session="over") for each in ("one", "other"))
    conflict = dispute(one, other)[2]
    assert console("pulse")["conflicts"] == 1
    ok(one.manage("end"))
    assert (console("pulse")["conflicts"], console("inbox")["waiting"]) == (0, [])
    assert console("case", conflict_id=conflict)["session_status"] == "ended"


def test_a_chain_takes_in_a_dispute_from_a_session(console, pair):
    ok(pair[1].manage("create", "heir", inherit=True))
    outside, inside, _ = dispute(pair[0], pair[1].within("heir"))
    assert console("trace", unit_id=outside)["units"].keys() == {outside, inside}


def test_of_a_chain_that_is_too_long_one_step_is_given(tmp_path):
    with FieldProcess(tmp_path, env={"ATTUNE_MAX_REPLAY": 4}) as node:
        writer, made = node.operator.register("writer"), []
        for n in range(6):
            made.append(writer.record(f"Crate {n} has arrived.", relations=resting_on(*made[-1:])))
        trace = Console(node.operator)("trace", unit_id=made[-1])
    assert (trace["is_whole"], trace["units"].keys()) == (False, set(made[-2:]))


def test_a_ruling_has_to_say_what_holds(console, pair):
    conflict = dispute(*pair)[2]
    refused(console.send("rule", conflict_id=conflict, rationale="Hm"), 422, "INVALID_PAYLOAD")


def test_the_inbox_puts_escalations_first(console, pair):
    first = dispute(*pair)[2]
    second = dispute(*pair, "Invoices are signed by finance.", "Invoices are never signed.")[2]
    ok(pair[0].merge(second, "human_escalation"))
    assert [each["conflict"]["id"] for each in console("inbox")["waiting"]] == [second, first]


def test_a_case_says_who_relied_on_each_side(console, field, pair):
    earlier, later, conflict = dispute(*pair)
    planner, reader = field.register("planner"), field.register("reader")
    plan = planner.record("Drivers start early.", relations=resting_on(earlier))
    rota = planner.record("The rota is printed.", relations=resting_on(plan))
    support = planner.record("The gate was shut at dawn.", relations=resting_on(later, type="supports"))
    assert earlier in given(reader.attune())
    one, other = console("case", conflict_id=conflict)["sides"]
    assert ([each["id"] for each in one["built_on_by"]], one["served_to"]) == ([plan, rota], ["reader"])
    assert ([each["id"] for each in other["supported_by"]], other["built_on_by"]) == ([support], [])


def test_the_human_rules_inside_a_closed_session(console, field, pair):
    ok(pair[0].manage("create", "deal", open=False))
    ok(pair[0].manage("admit", "deal", agent_id="other"))
    earlier, later, conflict = dispute(*(each.within("deal") for each in pair))
    ok(pair[0].within("deal").merge(conflict, "human_escalation"))
    answer = console("rule", conflict_id=conflict, winner_id=earlier, rationale="I rang them")
    assert answer["side_effects"]["superseded_units"] == [later]
    assert answer["conflict"]["resolution"]["resolved_by"] == f"attune:{field.key_id}"
    refused(console.send("rule", conflict_id=conflict, winner_id=later, rationale="Again"), 409, "INVALID_TRANSITION")


def test_no_other_key_can_take_or_use_the_humans_agent(console, node, field):
    weak, human = node.issue_key(field.field, 6), f"attune:{field.key_id}"
    refused(weak.agent(human).send("REGISTER", {"id": human, "role": "x"}), 422, "INVALID_PAYLOAD")
    console("direct", message_id="first", content="Stop all shipping.", purpose="Safety")
    refused(weak.agent(human).send("RECORD", finding()), 403, "FORBIDDEN")


def test_a_directive_that_is_sent_twice_is_recorded_once(console):
    twice = [console("direct", message_id="once", content="Stop all shipping.", purpose="Safety") for _ in range(2)]
    assert found(console) == [twice[0]["memory_unit_id"]] == [twice[1]["memory_unit_id"]]


@pytest.mark.parametrize("max_tokens", [None, 400, 900])
def test_a_preview_is_what_attune_then_gives(console, field, pair, max_tokens):
    topics = ["rail freight", "customs forms", "fuel prices", "the summer party", "cold storage", "driver training"]
    pair[0].record_all([finding(f"There is news about {topic}.") for topic in topics])
    scope = {"role": "analyst", "max_units": 4, "max_tokens": max_tokens}
    seen = console("preview", agent_id="other", scope=scope, context_hint="Transport costs")
    real = pair[1].attune("Transport costs", **scope)
    kept = [(each["unit"]["id"], each["score"]) for each in seen["ranking"] if each["fate"] != "cut"]
    assert kept == [(each["memory_unit"]["id"], each["relevance_score"]) for each in real["record"]]
    assert seen["tokens_used"] == real["context_budget"]["tokens_used"]
    unbounded = given(pair[1].attune("Transport costs", max_units=4))
    cut = [each["unit"]["id"] for each in seen["ranking"] if each["fate"] == "cut"]
    assert cut == [each for each in unbounded if each not in given(real)]
    assert bool(cut) == bool(max_tokens)


def test_looking_leaves_no_trace_on_the_agent(console, pair):
    served = pair[0].record("The depot is in Lyon.")
    pair[1].attune()
    previewed = pair[0].record("Lunch is at noon.")
    ok(pair[0].retract(served))
    ranking = console("preview", agent_id="other", scope={"role": "analyst", "max_units": 5})["ranking"]
    assert [each["unit"]["id"] for each in ranking] == [previewed]
    ok(pair[0].retract(previewed))
    assert [each["memory_unit_id"] for each in pair[1].attune()["stale"]] == [served]


def test_the_task_board_spans_sessions(console, field, pair):
    ok(pair[0].task("create", "outside", title="Count the crates"))
    ok(field.register("member", session="audit").task("create", "inside", title="Check the count", assignee="member"))
    assert console("tasks")["totals"] == {"pending": 1, "assigned": 1}
    for session, task in ("", "outside"), ("audit", "inside"):
        assert [each["id"] for each in console("tasks", session_id=session)["tasks"]] == [task]


def test_retired_patterns_take_no_place_on_the_board(console, field, pair):
    bodies = [{"agent_id": "one", "value": f"Rule {n}.", "pattern_type": "loading"} for n in range(5)]
    made = [ok(field.post("/v1/memory/remember", body))["id"] for body in bodies]
    for each in made[3:]:
        ok(pair[0].retract(each))
    board = console("patterns", most=2)
    assert ([each["unit"]["id"] for each in board["patterns"]], board["totals"]) == ([made[2], made[1]], {"staged": 3})


def test_bad_input_is_refused_by_name(console):
    assert "most" in refused(console.send("tasks", most=2**40), 422, "INVALID_PAYLOAD")["message"]
    assert "query" in refused(console.send("feed", query="a\0b"), 422, "INVALID_PAYLOAD")["message"]
    assert "autor" in refused(console.send("feed", autor="one"), 422, "INVALID_PAYLOAD")["message"]
    refused(console.send("feed", cursor="soon"), 409, "INVALID_CURSOR")
    refused(console.send("preview", session_id="no", scope={"role": "x", "max_units": 1}), 404, "SESSION_NOT_FOUND")
