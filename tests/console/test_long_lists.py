"""All that a field holds can be reached and acted on, however far down its list."""

import pytest
from playwright.sync_api import expect

from tests.console.tab import dispute
from tests.support.client import finding, ok
from tests.support.field import FieldProcess

TOO_MANY = 53


@pytest.fixture(scope="module")
def sqlite_node(tmp_path_factory):
    """One that adds no conflicts of its own."""
    env = {"ATTUNE_DETECTION": "false", "ATTUNE_ENTAILMENT_MODEL": "none"}
    with FieldProcess(tmp_path_factory.mktemp("field"), env=env) as node:
        yield node


def test_the_last_conflict_is_reached_and_settling_it_keeps_the_place(new_tab, team):
    one, other = team.register("one"), team.register("other")
    made = [dispute(one, other, f"Yes to {n}.", f"No to {n}.")[2] for n in range(TOO_MANY)]
    tab = new_tab().sign_in(team)
    entries = tab.go("conflicts").locator(".waiting a")
    tab.press("Show more (3 left)")
    expect(entries.nth(50)).to_be_focused()
    expect(tab.main.locator(".more")).to_be_hidden()
    entries.nth(51).click()
    expect(tab.main.locator(".case")).to_contain_text("Yes to 51.")
    tab.main.get_by_label("Dismiss").check()
    tab.field("rationale").fill("Both hold")
    tab.press("Settle")
    expect(tab.main.locator(".waiting [aria-current]")).to_have_attribute("href", f"#/conflicts/{made[-1]}")


def test_the_oldest_task_is_reached(new_tab, team):
    planner = team.register("planner")
    for n in range(TOO_MANY):
        ok(planner.task("create", f"bay-{n}", title=f"Count bay {n}"))
    tab = new_tab().sign_in(team)
    cards = tab.go("tasks").locator(".card")
    tab.press("Show more (3 left)")
    expect(cards.last).to_contain_text("Count bay 0")
    ok(planner.task("create", "late", title="Count the yard"))
    expect(cards.first).to_contain_text("Count the yard")
    expect(cards).to_have_count(TOO_MANY + 1)


def test_the_oldest_pattern_is_reached(new_tab, team):
    team.register("loader")
    for n in range(TOO_MANY):
        ok(team.post("/v1/memory/remember", {"agent_id": "loader", "value": f"Rule {n}.", "pattern_type": "loading"}))
    tab = new_tab().sign_in(team)
    cards = tab.go("patterns").locator(".card")
    tab.press("Show more (3 left)")
    expect(cards.last).to_contain_text("Rule 0.")


def test_the_oldest_directive_is_withdrawn_and_a_half_typed_one_is_kept(new_tab, team):
    human = team.register("human", authority=10)
    human.record_all([finding(f"Seal crate {n}.", type="human_directive") for n in range(TOO_MANY)])
    tab = new_tab().sign_in(team)
    tab.go("directives")
    tab.field("content").fill("Half a thought")
    tab.main.get_by_role("link", name="Older").click()
    expect(tab.contents.last).to_have_text("Seal crate 0.")
    tab.press("Withdraw")
    tab.field("reason").fill("It has left")
    tab.field("reason").press("Enter")
    expect(tab.main.locator(".unit").last).to_contain_text("retracted")

    expect(tab.field("content")).to_have_value("Half a thought")
    tab.field("purpose").fill("Finish it")
    tab.press("Give the directive")
    expect(tab.field("content")).to_be_empty()
    tab.go("directives")
    expect(tab.contents.first).to_have_text("Half a thought")
    expect(tab.field("content")).to_be_empty()
