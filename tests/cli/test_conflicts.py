from tests.cli.shell import answer, failure, output
from tests.sdk.samples import finding

WHY = ["--rationale", "I checked"]


def clash(field, agent=None):
    agent = agent or field.register(id="writer", role="writer")
    first = agent.record(**finding("Retries are [b]on\x1b[2J.")).memory_unit_id
    second = agent.record(**finding("Retries are off.", relations=[{"type": "contradicts", "target_id": first}]))
    return field.conflict(second.conflicts_detected[0])


def test_conflicts_are_listed_checked_and_scanned(field):
    conflict = clash(field)
    shown = output("conflicts")
    for text in (conflict.id, r"Retries are [b]on\x1b[2J.", "Retries are off.", "1 unresolved"):
        assert text in shown
    assert [each["id"] for each in answer("conflicts", "--check", conflict.unit_a)["conflicts"]] == [conflict.id]
    assert "0 newly found among 2 units" in output("conflicts", "--scan")
    assert "not both" in failure("conflicts", "--scan", "--check", conflict.unit_a)


def test_a_merge_reaches_the_reader_as_a_stale_notice(field):
    conflict = clash(field)
    output("attune")
    assert "Votes so far: 1" in output("merge", conflict.id, "--strategy", "vote", "--winner", conflict.unit_a, *WHY)
    assert answer("merge", conflict.id, "--strategy", "human_escalation", *WHY)["status"] == "escalated"
    shown = output("merge", conflict.id, "--winner", conflict.unit_b, *WHY)
    assert f"{conflict.unit_b} supersedes {conflict.unit_a}" in shown
    assert f"stale  {conflict.unit_a} was superseded by {conflict.unit_b}" in output("attune")
    assert "--strategy" in failure("merge", conflict.id, *WHY)


def test_a_dismissed_conflict_is_no_longer_listed(field):
    conflict = clash(field)
    assert answer("dismiss", conflict.id, *WHY)["status"] == "dismissed"
    assert answer("conflicts")["conflicts"] == answer("conflicts", "--scan")["conflicts"] == []
    assert "CONFLICT_NOT_FOUND" in failure("dismiss", "conflict-0", *WHY)


def test_a_lesser_key_has_its_own_authority_and_agent(sqlite_node, tenant, field):
    conflict = clash(field)
    lesser = sqlite_node.issue_key(tenant.field, authority=4).token
    assert "FORBIDDEN" in failure("dismiss", conflict.id, *WHY, "--token", lesser)
    assert "Dismissed" in output("dismiss", conflict.id, *WHY)


def test_the_operator_settles_a_conflict_in_a_closed_session(field, insider):
    conflict = clash(field, insider)
    assert conflict.id in output("conflicts", "--check", conflict.unit_a)
    assert answer("merge", conflict.id, "--synthesis", "It varies.", *WHY)["status"] == "resolved"
    assert insider.sessions.get().members == ["insider"]
