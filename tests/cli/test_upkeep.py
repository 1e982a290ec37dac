"""`attune tasks` and `attune compact`."""

from tests.cli.shell import answer, failure, output, run
from tests.sdk.samples import finding


def test_tasks_shows_a_sessions_tasks_and_creates_no_session(insider):
    insider.tasks.create("report", title="Write [b]it\x1b[2J")
    insider.tasks.claim("report")
    row = output("tasks", "--session", "deal").splitlines()[1]
    assert row.split() == ["report", "assigned", "insider", "Write", r"[b]it\x1b[2J"]
    assert answer("tasks") == {"tasks": []}
    assert "SESSION_NOT_FOUND" in failure("tasks", "--session", "dael")


def test_a_purge_asks_first(insider):
    first, second = (insider.record(**finding(text)).memory_unit_id for text in ("Ana is in Bonn.", "Sales rose."))
    for reply in (b"", b"n\n"):
        refused = run("compact", "purge", "--unit", first, stdin=reply)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert first in refused.stderr
    assert answer("compact", "purge", "--unit", first, stdin=b"y\n")["units_affected"] == 1
    assert "Purged 1 unit," in output("compact", "purge", "--unit", second, "--yes")


def test_compact_takes_a_filter_and_never_none(insider):
    ids = [insider.record(**finding(f"Disk {name} is full.")).memory_unit_id for name in ("alpha", "beta", "gamma")]
    assert "at least one condition" in failure("compact", "archive")
    assert output("compact", "archive", "--unit", ids[0]) == "Archived 1 unit.\n"
    assert "Summarized 2 units" in output("compact", "summarize", "--session", "deal", "--author", "insider")
