import os
from pathlib import Path

from tests.cli.shell import answer, output


def test_the_demo_tells_its_story_and_leaves_nothing_behind(tmp_path, monkeypatch):
    for name in ("ATTUNE_DATABASE_URL", "ATTUNE_REDIS_URL", "ATTUNE_URL", "ATTUNE_TOKEN"):
        monkeypatch.setenv(name, "not for the demo")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shown = output("demo", cwd=tmp_path)
    for text in ("strategist", "engineer", "why:", "memory.recorded", "conflict.detected", "disputed"):
        assert text in shown
    assert list(tmp_path.glob("attune*")) == []
    assert not Path(os.environ["ATTUNE_DATA_DIR"]).exists()


def test_the_story_is_true():
    story = answer("demo")

    def purposes(context):
        return {
            entry["memory_unit"]["intent"]["purpose"].removesuffix(" for the launch") for entry in context["record"]
        }

    assert purposes(story["given"]["strategist"]) == {"Estimate market size and growth", "Choose pricing"}
    assert purposes(story["given"]["engineer"]) == {"Plan server capacity", "Set the hosting requirements"}
    [conflict] = story["disputed"]["conflicts"]
    assert {entry["memory_unit"]["id"] for entry in story["disputed"]["record"]} == {
        conflict["unit_a"],
        conflict["unit_b"],
    }
    assert story["pushed"][-1]["conflict_id"] == conflict["id"]
