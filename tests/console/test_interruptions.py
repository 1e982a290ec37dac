"""The console recovers from a rate limit, a hidden tab and a restart, and keeps what was being typed."""

from playwright.sync_api import expect

from tests.console.tab import Console, dispute, link_for
from tests.support.client import Client, ok, refused
from tests.support.field import FieldProcess

# Notes how long each of the page's timers is set for, and holds back the long ones until `wake` is called.
HELD_TIMERS = """
const [later, held] = [setTimeout, []];
window.rests = [];
window.setTimeout = (call, ms) => (rests.push(ms), ms < 10_000 ? later(call, ms) : held.push(call));
window.wake = () => held.splice(0).forEach((call) => call());
"""

# Chromium under Playwright never hides a tab. `parked` tells that the page has stopped to wait until it is shown.
HIDEABLE = """
const listen = addEventListener;
window.addEventListener = (type, ...rest) => ((window.parked ||= type === "visibilitychange"), listen(type, ...rest));
window.hide = (value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
};
"""


def limit(node, client, rate_limit):
    ok(node.http.patch(f"/v1/keys/{client.key_id}", json={"rate_limit": rate_limit}, headers=node.operator.headers))


def use_up(node, client):
    limit(node, client, 1)
    while client.get("/v1/field/status").is_success:
        pass


def opened_with(script, new_tab, team):
    tab = new_tab()
    tab.page.add_init_script(script)
    return tab.sign_in(team)


def test_it_keeps_to_half_of_a_rate_limit_until_that_is_lifted(new_tab, sqlite_node, team):
    limit(sqlite_node, team, 12)
    tab = opened_with(HELD_TIMERS, new_tab, team)
    tab.page.wait_for_function("() => rests.includes(30_000)")  # Two beats a minute, of up to three requests.
    limit(sqlite_node, team, None)
    writer = team.register("writer")
    tab.page.evaluate("wake()")
    for count in 1, 2:
        writer.record(f"Crate {count} has arrived.")
        expect(tab.contents).to_have_count(count)


def test_at_its_rate_limit_it_says_so_and_keeps_a_ruling(new_tab, sqlite_node, team):
    dispute(team.register("one"), team.register("other"))
    tab = opened_with(HELD_TIMERS, new_tab, team)
    tab.go("conflicts").get_by_label("Keep A").check()
    tab.field("rationale").fill("I rang them")
    use_up(sqlite_node, team)
    tab.press("Settle")
    expect(tab.main.locator("form").get_by_role("alert")).to_contain_text("rate limit")
    limit(sqlite_node, team, None)
    tab.press("Settle")
    expect(tab.main).to_contain_text("Nothing to settle")

    use_up(sqlite_node, team)
    tab.page.reload()
    expect(tab.page.locator(".live")).to_have_text("Waiting")
    limit(sqlite_node, team, None)
    tab.page.evaluate("wake()")
    expect(tab.page.locator(".live")).to_have_text("Live")


def test_a_view_that_was_refused_loads_by_itself_on_a_quiet_field(new_tab, team):
    dispute(team.register("one"), team.register("other"))
    tab = new_tab().sign_in(team)
    expect(tab.contents).to_have_count(2)
    tab.page.route("**/api/inbox", lambda route: route.fulfill(status=429, json={}), times=1)
    tab.page.route("**/api/case", lambda route: route.abort(), times=1)
    expect(tab.go("conflicts").locator("mark")).to_have_text(["6 am", "9 am"])
    expect(tab.main.get_by_role("alert")).to_have_count(0)


def test_signing_out_ends_the_ticket_even_at_the_rate_limit(sqlite_node, team):
    console = Console(team)
    use_up(sqlite_node, team)
    console("sign-out")
    refused(console.send("pulse"), 401, "UNAUTHENTICATED")


def test_a_draft_outlasts_its_ticket_but_not_signing_out(tab, team):
    tab.go("directives")
    tab.field("content").fill("Half a thought")
    ok(Client(team.http, tab.page.evaluate("sessionStorage['attune.ticket']")).post("/console/api/sign-out"))
    team.register("writer")  # Ends the pulse that is under way.
    for left in "Half a thought", "":
        expect(tab.heading).to_have_text("Sign in")
        tab.follow(link_for(team)).go("directives")
        expect(tab.field("content")).to_have_value(left)
        tab.press("Sign out")


def test_a_hidden_tab_rests_and_catches_up_when_it_is_shown(new_tab, team):
    tab = opened_with(HIDEABLE, new_tab, team)
    tab.go("directives")
    tab.field("content").fill("Half a thought")
    tab.page.evaluate("hide(true)")
    human = team.register("human", authority=10)  # Ends the pulse that is under way.
    tab.page.wait_for_function("() => window.parked")
    human.record("Seal the crates.", type="human_directive")
    expect(tab.contents).to_have_count(0)
    tab.page.evaluate("hide(false)")
    expect(tab.contents).to_have_text(["Seal the crates."])
    expect(tab.field("content")).to_have_value("Half a thought")


def test_it_outlasts_a_restart_of_the_field_with_what_was_typed(new_tab, tmp_path):
    with FieldProcess(tmp_path) as node:
        tab = new_tab().sign_in(node.operator)
        tab.go("directives")
        tab.field("content").fill("Sign nothing.")
        tab.field("purpose").fill("Wait for the lawyers")
        node.stop()
        expect(tab.page.locator(".live")).to_have_text("Offline")
        tab.press("Give the directive")
        expect(tab.main.locator("form").get_by_role("alert")).to_contain_text("cannot be reached")
        node.start()
        node.operator.register("human", authority=10).record("Back at work.", type="human_directive")
        expect(tab.contents).to_have_text(["Back at work."])
        expect(tab.page.locator(".live")).to_have_text("Live")
        tab.press("Give the directive")
        expect(tab.contents).to_have_text(["Sign nothing.", "Back at work."])
