"""Each view, used in a browser."""

import re
from typing import get_args

import pytest
from playwright.sync_api import expect

from attune_protocol.audit import Action
from attune_protocol.units import UnitStatus, UnitType
from tests.console.tab import dispute, resting_on
from tests.support.client import finding, given, ok


@pytest.fixture
def pair(team):
    return team.register("one", interests=["freight"]), team.register("other", interests=["fuel"])


def status_of(team, unit_id):
    return ok(team.get(f"/v1/units/{unit_id}"))["status"]


def test_units_arrive_in_the_feed_unless_it_is_paused(tab, pair):
    expect(tab.main).to_contain_text("Nothing has been recorded yet")
    first = pair[0].record("The first crate is in.")
    expect(tab.contents).to_have_text(["The first crate is in."])
    tab.contents.first.focus()
    second = pair[1].record("Lunch is at noon.")
    expect(tab.contents).to_have_text(["Lunch is at noon.", "The first crate is in."])
    expect(tab.contents.last).to_be_focused()

    tab.press("Live")
    for unit_id in first, second:  # The second pulse is not asked for until the first has been dealt with.
        epoch = ok(pair[0].retract(unit_id))["epoch"]
        expect(tab.page.locator(".clock")).to_contain_text(f"epoch {epoch}")
    expect(tab.main.locator(".chip")).to_have_count(0)
    tab.press("Paused")
    expect(tab.main.locator(".chip")).to_have_text(["retracted"] * 2)


def test_the_feed_is_searched_and_filtered_and_a_reload_keeps_that(tab, team, pair):
    lorry, lunch, audit = "The lorry broke down.", "We have lunch at noon.", "The audit found nothing."
    pair[0].record(lorry)
    pair[1].record(lunch, type="decision")
    team.register("member", session="review").record(audit, confidence=None)
    expect(tab.contents).to_have_count(3)
    for name, label, wanted in [
        ("session", "review", [audit]),
        ("session", "Outside sessions", [lunch, lorry]),
        ("author", "one", [lorry]),
        ("type", "Decision", [lunch]),
        ("status", "Draft", [audit]),
    ]:
        tab.field(name).select_option(label=label)
        expect(tab.contents).to_have_text(wanted)
        tab.page.reload()
        expect(tab.contents).to_have_text(wanted)
        tab.field(name).select_option(index=0)
        expect(tab.contents).to_have_count(3)
    tab.field("query").fill("truck failure")
    expect(tab.contents).to_have_text([lorry])
    tab.field("type").select_option("decision")
    tab.main.get_by_role("link", name="Clear the filters").click()
    expect(tab.contents).to_have_count(3)


def test_older_units_are_a_page_away(tab, pair):
    pair[0].record_all([finding(f"Crate {n} has arrived.") for n in range(52)])
    tab.main.get_by_role("link", name="Older").click()
    expect(tab.contents).to_have_text(["Crate 1 has arrived.", "Crate 0 has arrived."])


def test_new_units_wait_while_older_ones_are_being_read(tab, pair):
    pair[0].record_all([finding(f"Crate {n} has arrived.") for n in range(50)])
    expect(tab.contents).to_have_count(50)
    tab.contents.last.focus()
    pair[0].record("Lunch is at noon.")
    expect(tab.main.get_by_role("button", name="Show the new units")).to_be_visible()
    expect(tab.main.get_by_text("Crate 0 has arrived.")).to_be_focused()
    tab.press("Show the new units")
    expect(tab.contents.first).to_have_text("Lunch is at noon.")


def test_the_filters_offer_all_that_the_protocol_has(tab):
    for view, name, kind in ("feed", "type", UnitType), ("feed", "status", UnitStatus), ("audit", "action", Action):
        options = tab.go(view).locator(f"[name={name}] option").all()
        assert {each.get_attribute("value") for each in options} == {"", *get_args(kind)}


def test_a_conflict_is_shown_side_by_side(tab, team, pair):
    earlier, _, _ = dispute(*pair, confidence={"score": 0.7, "reasoning": "Asked", "evidence": ["The door's sign"]})
    team.register("planner").record("Drivers start early.", relations=resting_on(earlier))
    expect(tab.page.locator(".badge")).to_have_text("1")
    one, other = (tab.go("conflicts").get_by_role("region", name=f"Claim {letter}") for letter in "AB")
    expect(tab.main.locator("mark")).to_have_text(["6 am", "9 am"])
    expect(one).to_contain_text(re.compile("The door's sign.*Who relied on it.*planner.*Drivers start early"))
    expect(other).to_contain_text("Nobody has been served it")
    assert one.bounding_box()["y"] == other.bounding_box()["y"]


@pytest.mark.parametrize(
    ("choice", "statuses"),
    [
        ("Keep A", ["active", "superseded"]),
        ("Keep B", ["superseded", "active"]),
        ("Synthesise", ["superseded", "superseded"]),
        ("Dismiss", ["active", "active"]),
    ],
)
def test_an_escalation_is_settled_in_one_step(tab, team, pair, choice, statuses):
    *units, conflict = dispute(*pair)
    ok(pair[0].merge(conflict, "human_escalation"))
    tab.go("conflicts").get_by_label(choice).check()
    if choice == "Synthesise":
        tab.field("synthesis").fill("It opens at 6 am, and at 9 on Sundays.")
    tab.field("rationale").fill("I rang them")
    tab.press("Settle")
    expect(tab.main).to_contain_text("Nothing to settle")
    assert [status_of(team, each) for each in units] == statuses
    assert ok(team.get(f"/v1/conflicts/{conflict}"))["resolution"]["rationale"] == "I rang them"
    made = [unit["content"] for unit in ok(team.get("/v1/units", type="synthesis"))["units"]]
    assert made == ["It opens at 6 am, and at 9 on Sundays."] * (choice == "Synthesise")


def test_an_open_case_follows_the_field_and_spares_what_is_being_typed(tab, team, pair):
    earlier, _, conflict = dispute(*pair)
    tab.go("conflicts").get_by_label("Keep B").check()
    tab.field("rationale").fill("Half a thought")
    team.register("planner").record("Drivers start early.", relations=resting_on(earlier))
    ok(pair[1].merge(conflict, "vote", winner_id=earlier))
    ok(pair[0].merge(conflict, "human_escalation", rationale="We are stuck"))
    expect(tab.main.locator(".case")).to_contain_text(
        re.compile("We are stuck.*Voted for byother.*Drivers start early")
    )
    expect(tab.field("rationale")).to_be_focused()

    tab.main.get_by_role("link", name="Drivers start early.").click()
    expect(tab.heading).to_have_text("The chain behind a unit")
    tab.page.go_back()
    expect(tab.field("rationale")).to_have_value("Half a thought")
    expect(tab.main.get_by_label("Keep B")).to_be_checked()
    ok(team.register("human", authority=10).merge(conflict, "last_write_wins"))
    expect(tab.main).to_contain_text("Settled by last write wins: B holds")


def test_settling_leads_to_the_next_conflict(tab, pair):
    for thing in "depot", "canteen", "museum":
        dispute(*pair, f"Yes, says the {thing}.", f"No, says the {thing}.")
    entries = tab.go("conflicts").locator(".waiting a")
    expect(entries).to_have_count(len(ok(pair[0].get("/v1/conflicts"))["conflicts"]))
    following = entries.nth(2).get_attribute("href")
    entries.first.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    expect(entries.nth(1)).to_have_attribute("aria-current", "true")
    tab.main.get_by_label("Dismiss").check()
    tab.field("rationale").fill("Both hold")
    tab.press("Settle")
    expect(tab.main.locator(".waiting [aria-current]")).to_have_attribute("href", following)


def test_a_sensitive_case_stays_revealed_and_is_audited_once(tab, team, pair):
    one, other = (team.register(each, authority=8) for each in ("cleared", "trusted"))
    conflict = dispute(one, other, classification="SENSITIVE")[2]
    tab.go("conflicts")
    tab.press("Reveal")
    expect(tab.main.locator("mark")).to_have_text(["6 am", "9 am"])
    ok(one.merge(conflict, "human_escalation"))
    expect(tab.main.locator(".case")).to_contain_text("Escalated")
    expect(tab.main.locator("mark")).to_have_text(["6 am", "9 am"])
    assert len(ok(team.get("/v1/audit", action="read"))["accesses"]) == 2


def test_a_refusal_is_shown_and_loses_nothing(tab, team):
    one, other = (team.register(each, session="deal") for each in ("one", "other"))
    dispute(one, other)
    ok(one.manage("pause"))
    tab.go("conflicts").get_by_label("Keep A").check()
    tab.field("rationale").fill("I rang them")
    tab.press("Settle")
    expect(tab.main.locator("form").get_by_role("alert")).to_contain_text("is paused")
    expect(tab.field("rationale")).to_have_value("I rang them")


def test_seeing_as_an_agent_shows_each_signal_and_what_the_budget_cuts(tab, pair):
    topics = ["rail freight", "fuel prices", "the summer party", "cold storage"]
    pair[0].record_all([finding(f"There is news about {topic}.") for topic in topics])
    tab.go("preview")
    tab.field("agent").select_option("other")
    expect(tab.field("interests")).to_have_value("fuel")
    tab.field("hint").fill("Planning the celebration in July")
    tab.field("max_tokens").fill("")
    expect(tab.main.locator(".given .content")).to_have_count(4)
    expect(tab.contents.first).to_contain_text("the summer party")
    tab.field("max_tokens").fill("600")
    expect(tab.main.locator(".spending")).to_contain_text("of 600 tokens")

    real = pair[1].attune("Planning the celebration in July", max_units=6, max_tokens=600)["record"]
    expect(tab.main.locator(".given .content")).to_have_text([each["memory_unit"]["content"] for each in real])
    expect(tab.main.locator(".cut .content")).to_have_count(4 - len(real))
    expect(tab.main).to_contain_text("Cut by the budget")
    bars = tab.main.locator(".given .unit").first.get_by_role("meter").all()
    shown = {bar.get_attribute("aria-label"): int(bar.get_attribute("aria-valuenow")) / 100 for bar in bars}
    assert shown == pair[1].attune("Planning the celebration in July")["record"][0]["signals"]


def test_the_slider_shows_a_chain_as_it_stood_at_each_epoch(tab, pair):
    one, other = pair
    fact = one.record("The depot opens at 6 am.")
    decision = other.record("Drivers start early.", type="decision", relations=resting_on(fact))
    answer = ok(other.send("RECORD", finding("Nobody is in till 9.", relations=resting_on(fact, type="contradicts"))))
    ok(one.merge(answer["conflicts_detected"][0], "last_write_wins"))
    tab.go("chain").get_by_role("link", name="Drivers start early.").click()
    nodes = [tab.main.locator(f"[data-unit={each}]") for each in (fact, decision, answer["memory_unit_id"])]
    unborn = "not_yet_recorded"
    for statuses in [
        ["superseded", "active", "active"],
        ["contested", "active", "contested"],
        ["active", "active", unborn],
        ["active", unborn, unborn],
    ]:
        for node, status in zip(nodes, statuses, strict=True):
            expect(node).to_have_attribute("data-status", status)
        tab.main.get_by_role("slider").press("ArrowLeft")
    expect(tab.main.locator(".tie text")).to_have_text(["depends on", "conflict"])
    assert nodes[0].bounding_box()["x"] < nodes[1].bounding_box()["x"]
    nodes[0].click()
    expect(tab.main.locator(".whole")).to_contain_text(fact)


def test_no_two_nodes_of_a_tangled_chain_overlap(tab, pair):
    made = []
    for n in range(14):
        made.append(
            pair[0].record(f"Crate {n} has arrived.", relations=resting_on(*made[n % 3 :: 4], *made[-1:][: n % 2]))
        )
    last = pair[1].record("All is in.", relations=resting_on(*made))
    nodes = tab.go(f"chain/{last}").locator(".node")
    expect(nodes).to_have_count(15)
    boxes = [each.bounding_box() for each in nodes.all()]
    assert not [
        (one, other)
        for place, one in enumerate(boxes)
        for other in boxes[:place]
        if abs(one["x"] - other["x"]) < one["width"] and abs(one["y"] - other["y"]) < one["height"]
    ]


def test_a_long_chain_is_drawn_in_part_and_a_purge_takes_it_off_the_screen(tab, team, pair):
    made = []
    for n in range(35):
        made.append(pair[0].record(f"Crate {n} has arrived.", relations=resting_on(*made[-1:])))
    pair[1].attune()
    last = pair[1].record("All is in.", relations=resting_on(made[-1]))
    expect(tab.go(f"chain/{last}").locator(".node")).to_have_count(30)
    expect(tab.main).to_contain_text("the nearest part of a long chain")
    expect(tab.main.locator(".mention")).to_have_count(10)
    ok(team.register("human", authority=10).send("COMPACT", {"strategy": "purge", "filter": {"unit_ids": [last]}}))
    expect(tab.main).not_to_contain_text("All is in.")


def test_tasks_move_across_the_board(tab, pair):
    expect(tab.go("tasks")).to_contain_text("No tasks")
    ok(pair[0].task("create", "count", title="Count the crates"))
    for action, column in ("get", "Pending"), ("claim", "Assigned"), ("start", "In progress"), ("complete", "Finished"):
        ok(pair[0].task(action, "count"))
        expect(tab.main.get_by_role("region", name=column)).to_contain_text("Count the crates")


def test_a_staged_pattern_is_promoted(tab, team, pair):
    pattern = {"agent_id": "one", "value": "Load heavy crates first.", "pattern_type": "loading"}
    made = ok(team.post("/v1/memory/remember", pattern))["id"]
    expect(tab.go("patterns").get_by_role("region", name="Staged")).to_contain_text("Load heavy crates first.")
    tab.press("Promote")
    tab.page.get_by_role("dialog").get_by_role("button", name="Promote").click()
    expect(tab.main.get_by_role("region", name="Promoted")).to_contain_text("Load heavy crates first.")
    assert given(pair[1].attune()) == [made]


def test_a_directive_reaches_its_session_and_is_withdrawn(tab, team, pair):
    member = team.register("member", session="deal")
    tab.go("directives")
    tab.field("content").fill("Sign nothing before Monday.")
    tab.field("purpose").fill("Wait for the lawyers")
    tab.field("session_id").select_option("deal")
    tab.press("Give the directive")
    expect(tab.contents).to_have_text(["Sign nothing before Monday."])
    expect(tab.field("content")).to_be_empty()
    expect(tab.field("session_id")).to_have_value("deal")
    (unit,) = [each["memory_unit"] for each in member.attune()["record"]]
    assert (unit["type"], given(pair[0].attune())) == ("human_directive", [])

    tab.press("Withdraw")
    tab.field("reason").fill("They have answered")
    tab.field("reason").press("Enter")
    expect(tab.main.locator(".chip")).to_have_text("retracted")
    assert member.attune()["stale"][0]["memory_unit_id"] == unit["id"]


def test_revealing_a_sensitive_unit_shows_in_the_audit_trail(tab, pair):
    pair[0].record("The merger closes in March.", classification="SENSITIVE")
    tab.main.get_by_role("link", name="SENSITIVE, and withheld").click()
    tab.press("Reveal")
    expect(tab.main).to_contain_text("The merger closes in March.")
    expect(tab.go("audit").locator("tbody tr")).to_contain_text(["Read", "Write"])
    tab.field("action").select_option("write")
    expect(tab.main.locator("tbody tr")).to_have_count(1)


def test_the_operator_issues_rotates_and_revokes_a_key(new_tab, sqlite_node, team):
    tab = new_tab().sign_in(sqlite_node.operator)
    tab.go("keys")
    tab.field("name").fill("Night shift")
    tab.field("field").fill(team.field)
    tab.press("Issue a key")
    dialog, row = tab.page.get_by_role("dialog"), tab.main.get_by_role("row").filter(has_text="Night shift")

    def works(secret):
        return sqlite_node.client(secret).get("/v1/field/status").is_success

    def token():
        shown = dialog.locator(".command").inner_text()
        tab.press("Done")
        return shown

    def confirm(deed):
        row.get_by_role("button", name=deed).click()
        dialog.get_by_role("button", name=deed).click()

    assert works(first := token())
    confirm("Rotate")
    assert works(second := token()) and not works(first)
    confirm("Revoke")
    expect(row).to_contain_text("revoked")
    assert not works(second)
