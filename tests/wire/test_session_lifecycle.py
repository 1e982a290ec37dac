"""SESSION. Who sees what inside one is in `test_visibility`."""

import pytest

from tests.support.client import finding, given, listed, ok, refused
from tests.support.streams import open_stream


@pytest.fixture
def host(field):
    return field.register("host", authority=4).within("room")


def test_an_open_session_is_joined_and_left(host, reader):
    assert ok(host.manage("create", goal="Plan the sale"))["session"]["status"] == "active"
    unit_id, guest = host.record(), reader.within("room")
    refused(reader.manage("create", "room"), 409, "INVALID_TRANSITION")
    assert ok(reader.manage("join", "room"))["session"]["members"] == ["host", "reader"]
    assert given(guest.attune()) == [unit_id]
    ok(guest.task("create", "mine", assignee="reader"))
    ok(guest.manage("leave"))
    refused(guest.send("RECORD", finding()), 404, "SESSION_NOT_FOUND")
    assert ok(host.task("get", "mine"))["task"]["state"] == "pending"


def test_a_closed_session_is_entered_only_by_its_creators_leave(field, host, reader, writer):
    ok(host.manage("create", open=False))
    for action in ("join", "get", "pause"):
        refused(reader.manage(action, "room"), 404, "SESSION_NOT_FOUND")
    assert ok(field.agent("late", "room").send("REGISTER", {"id": "late", "role": "spy"}))["joined"] is False
    ok(host.manage("admit", agent_id="reader"))
    refused(reader.manage("admit", "room", agent_id=writer.id), 403, "FORBIDDEN")
    assert ok(reader.manage("get", "room"))["session"]["members"] == ["host", "reader"]


def test_a_paused_or_ended_session_is_read_but_not_written(field, host):
    ok(host.manage("create"))
    member, unit_id = field.register("member", session="room"), host.record()
    subscription = member.subscribe("session.paused", "session.ended", min_relevance=1)
    ok(member.task("create", "job"))
    ok(member.task("claim", "job"))
    refused(member.manage("pause"), 403, "FORBIDDEN")
    for action in ("pause", "end"):
        ok(host.manage(action))
        for attempt in (
            member.send("RECORD", finding()),
            member.task("create"),
            host.retract(unit_id),
            member.compact("archive", types=["finding"]),
        ):
            refused(attempt, 409, "INVALID_TRANSITION")
        assert given(member.attune()) == [unit_id]
        assert ok(member.task("get", "job"))["task"]["lease_expires_at"] is None
        if action == "pause":
            ok(host.manage("resume"))
            assert ok(member.task("get", "job"))["task"]["lease_expires_at"]
    assert ok(member.task("get", "job"))["task"]["state"] == "cancelled"
    refused(host.manage("resume"), 409, "INVALID_TRANSITION")
    with open_stream("sse", field, subscription) as stream:
        assert [each["event"] for each in stream.take(2)] == ["session.paused", "session.ended"]


def test_an_heir_sees_what_is_outside_sessions_and_gives_nothing_back(host, writer, reader):
    ok(host.manage("create", inherit=True))
    outer = writer.record("Retries are on")
    inner = host.record("Retries are off")
    answer = host.attune(include_own=True)
    assert (sorted(given(answer)), len(answer["conflicts"])) == (sorted([outer, inner]), 1)
    outside = reader.attune()
    assert (given(outside), outside["conflicts"]) == ([outer], [])
    assert outside["record"][0]["memory_unit"]["status"] == "active"


def test_tasks_stay_in_their_session(field, host, reader):
    ok(host.manage("create"))
    ok(host.task("create", "secret-plan", assignee="host"))
    refused(reader.task("get", "secret-plan"), 404, "TASK_NOT_FOUND")
    assert [each["current_task_id"] for each in listed(reader, "agents")] == [None, None]
    ok(reader.task("create", "secret-plan"))
