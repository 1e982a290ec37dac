"""What holds for the whole page: signing in, stored text, the keyboard, narrow screens, light and dark."""

import re
import signal
from subprocess import PIPE, Popen

import pytest
from playwright.sync_api import expect

from tests.cli.shell import ATTUNE, output
from tests.console.tab import VIEWS, dispute, link_for, resting_on
from tests.support.client import ok

MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script><a href="javascript:alert(3)">&amp;'
UNBROKEN = "W" * 200

# The least contrast between any text and what lies behind it, as WCAG measures it.
LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  const luminance = (layers) => {
    for (const colour of layers) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (each) => (each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : []);
  const worded = [...document.querySelectorAll("body *")].filter(
    (each) => each.checkVisibility() && [...each.childNodes].some((child) => child instanceof Text));
  return Math.min(...worded.map((each) => {
    const [ink, paper] = [luminance([getComputedStyle(each).color]), luminance(behind(each))];
    return Math.max(ink / paper, paper / ink);
  }));
}"""


def furnish(team, text):
    """Puts the text wherever an agent can, and gives each place with something that shows once it has loaded."""
    one, other = (team.register(f"{name} {text}"[:250], role=text, interests=[text], session=text) for name in "ab")
    ok(one.task("create", text, title=text))
    confidence = {"score": 0.5, "reasoning": text, "evidence": [text], "assumptions": [text]}
    texts = {"intent": {"purpose": text, "task_id": text, "question": text}, "confidence": confidence}
    unit, _, conflict = dispute(one, other, f"{text} costs 5 euros.", f"{text} costs 9 euros.", **texts)
    ok(one.merge(conflict, "human_escalation", rationale=text))
    other.record(text, type="decision", relations=resting_on(unit), **texts)
    one.record(text, classification="SENSITIVE")
    team.register("human", authority=10).record(text, type="human_directive", **texts)
    ok(team.post("/v1/memory/remember", {"agent_id": one.id, "value": text, "name": text, "pattern_type": text}))
    return {
        "feed": ".unit",
        "conflicts": ".side-of",
        "preview?role=anyone": ".ranked",
        "chain": ".unit",
        f"chain/{unit}": ".node",
        "tasks": ".card",
        "patterns": ".card",
        "directives": ".unit",
        "audit": "tbody tr",
    }


def tour(tab, places):
    for place, part in places.items():
        expect(tab.go(place).locator(part).first).to_be_visible()
        yield place


def test_a_link_signs_in_once_and_leaves_the_address_bar(new_tab, team):
    link = link_for(team)
    first, second = new_tab().follow(link), new_tab()
    assert "code" not in first.page.url
    first.page.reload()
    expect(first.heading).to_have_text("Feed")
    second.page.goto(link)
    expect(second.page.get_by_role("alert")).to_contain_text("The link has been used")
    second.follow(link_for(team))
    first.press("Sign out")
    expect(first.heading).to_have_text("Sign in")
    first.page.reload()
    expect(first.heading).to_have_text("Sign in")


def test_a_pasted_key_signs_in_and_is_not_kept(new_tab, sqlite_node, team):
    tab = new_tab()
    tab.page.goto(sqlite_node.url)
    for token, said in ("wrong", "unknown or revoked"), (sqlite_node.issue_key(team.field, 6).token, "authority 10"):
        tab.field("key").fill(token)
        tab.press("Sign in")
        expect(tab.page.get_by_role("alert")).to_contain_text(said)
    tab.field("key").fill(f" {team.token} ")
    tab.press("Sign in")
    expect(tab.heading).to_have_text("Feed")
    assert team.token not in tab.page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    ok(sqlite_node.operator.delete(f"/v1/keys/{team.key_id}"))
    expect(tab.heading).to_have_text("Sign in")


def test_the_command_opens_a_browser_at_the_link(new_tab, sqlite_node, team, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", f"sh -c 'echo \"$0\" > {tmp_path}/opened' %s")
    where = ["--url", sqlite_node.url, "--token", team.token]
    output("console", *where, "--no-browser")
    assert not (tmp_path / "opened").exists()
    link = output("console", *where)
    assert (tmp_path / "opened").read_text() == link
    expect(new_tab().follow(link.strip()).page.locator(".clock")).to_contain_text(team.field)


def test_every_view_of_an_empty_field_says_what_would_be_there(tab):
    for view in VIEWS:
        expect(tab.go(view).locator(".empty p").first).to_be_visible()
    expect(tab.go("chain/mem-0").get_by_role("alert")).to_contain_text("There is no unit")


def test_stored_markup_is_shown_as_text(tab, team):
    for place in tour(tab, furnish(team, MARKUP)):
        assert MARKUP in tab.main.text_content(), place
        assert tab.main.locator("img, script, [href^=javascript]").count() == 0


def test_the_policy_would_stop_markup_that_slipped_through(tab):
    outcome = tab.page.evaluate(
        "(text) => { try { document.body.innerHTML = text } catch (e) { return e.name } }", "<b>"
    )
    assert outcome == "TypeError"
    expect(tab.heading).to_have_text("Feed")
    tab.faults.clear()


def test_no_view_is_wider_than_a_phone(new_tab, team):
    tab = new_tab(viewport={"width": 340, "height": 700}).sign_in(team)
    for place in tour(tab, furnish(team, UNBROKEN)):
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 340, place


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_is_legible_and_the_theme_can_be_switched(new_tab, team, scheme):
    tab = new_tab(color_scheme=scheme).sign_in(team)
    for place in tour(tab, furnish(team, "Rail freight")):
        assert tab.page.evaluate(LEAST_CONTRAST) >= 4.5, place

    def is_dark():
        return int(re.search(r"\d+", tab.page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    assert is_dark() == (scheme == "dark")
    tab.press("Theme")
    tab.page.reload()
    expect(tab.heading).to_be_visible()
    assert is_dark() != (scheme == "dark")


def test_a_conflict_is_settled_by_keyboard_alone(tab, team):
    _, later, conflict = dispute(team.register("one"), team.register("other"))
    keyboard = tab.page.keyboard

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(20):
            keyboard.press("Tab")
            if target.evaluate("(element) => element === document.activeElement"):
                return
        pytest.fail("it cannot be reached with Tab")

    tab_to(tab.page.get_by_role("link", name="Conflicts"))
    keyboard.press("Enter")
    expect(tab.heading).to_be_focused()
    tab_to(tab.main.get_by_label("Keep A"))
    keyboard.press("ArrowRight")
    tab_to(tab.field("rationale"))
    keyboard.type("I rang them\n")
    expect(tab.main).to_contain_text("Nothing to settle")
    expect(tab.heading).to_be_focused()
    assert ok(team.get(f"/v1/conflicts/{conflict}"))["resolution"]["winner_id"] == later


def test_the_demo_leaves_a_lively_field_until_it_is_interrupted(new_tab, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Popen([*ATTUNE, "demo", "--console", "--no-browser"], stdout=PIPE, stderr=PIPE, text=True) as demo:
        try:
            tab = new_tab().follow(next(line for line in demo.stdout if "#code=" in line).strip())
            expect(tab.page.locator(".badge")).to_have_text("2")
            expect(tab.go("conflicts").locator(".case")).to_contain_text("Escalated")
            for view in "tasks", "patterns":
                expect(tab.go(view).locator(".column").first).to_be_visible()
                assert tab.main.locator(".column:not(:has(.card))").count() == 0
            expect(tab.go("audit").locator("tbody tr").first).to_be_visible()
            expect(tab.go("feed")).to_contain_text("Do clinics need a Turkish interface?")
        finally:
            demo.send_signal(signal.SIGINT)
        assert "request_id" not in demo.communicate()[1]
    assert demo.returncode == 0
    assert list(tmp_path.glob("attune*")) == []
