"""A session's units stay inside it, on every way of reading."""

import pytest

from tests.support.client import finding, given, ids, link, listed, refused, status
from tests.support.streams import open_stream


@pytest.fixture
def team(key):
    """A key below authority 10, which would read the whole field."""
    return key(6)


def dispute(agent):
    first = agent.record("The bridge is open.")
    return [first, agent.record("The bridge is closed.", relations=link("contradicts", first))]


@pytest.mark.parametrize(("here", "there"), [("north", "south"), ("north", None), (None, "south")])
def test_an_agent_sees_its_own_session_alone(team, here, there):
    agent = team.register("agent", session=here)
    subscription = agent.subscribe("memory.recorded", "conflict.detected", "memory.contested")
    foreign = dispute(team.register("stranger", session=there))
    local = team.register("colleague", session=here).record("The ferry runs hourly.")

    attunement = agent.attune("Is the bridge open?")
    assert (given(attunement), attunement["conflicts"]) == ([local], [])
    assert ids(listed(agent, "units")) == [local]
    assert agent.detect() == listed(agent, "conflicts") == []
    assert (status(agent)["units"], status(agent)["conflicts"]) == (1, 0)
    refused(agent.get(f"/v1/units/{foreign[0]}"), 404, "UNIT_NOT_FOUND")
    for transport in "websocket", "sse":
        with open_stream(transport, team, subscription) as stream:
            assert stream.units_until(local) == [local]


def test_a_unit_of_another_session_cannot_be_touched(team):
    foreign = team.register("stranger", session="south").record()
    agent = team.register("agent", session="north")
    for relation in "contradicts", "supersedes":
        refused(agent.send("RECORD", finding(relations=link(relation, foreign))), 404, "UNIT_NOT_FOUND")
    refused(agent.retract(foreign), 404, "UNIT_NOT_FOUND")


@pytest.mark.parametrize("session", ["south", "never-made"])
def test_only_members_use_a_session(team, session):
    team.register("stranger", session="south")
    team.register("agent", session="north")
    intruder = team.agent("agent", session)
    for answer in (
        intruder.send("RECORD", finding()),
        intruder.send("ATTUNE", {"scope": {"role": "analyst", "max_units": 5}}),
        intruder.send("DETECT", {"mode": "list"}),
        intruder.send("SUBSCRIBE", {"action": "subscribe", "subscription": {"events": ["memory.recorded"]}}),
        intruder.get("/v1/units"),
        intruder.get("/v1/conflicts"),
    ):
        refused(answer, 404, "SESSION_NOT_FOUND")


def test_an_agent_in_two_sessions_sees_the_one_in_its_envelope(team):
    north = team.register("agent", session="north")
    south = team.register("agent", session="south", resume=True)
    northern, southern = dispute(north), south.record()
    assert set(given(north.attune(include_own=True))) == set(northern)
    attunement = south.attune(include_own=True)
    assert (given(attunement), attunement["conflicts"]) == ([southern], [])
    assert attunement["record"][0]["memory_unit"]["source"]["session_id"] == "south"
