"""Who may do what, and who may see what."""

import pytest

from tests.support.client import finding, given, ids, link, listed, ok, refused, status, unit
from tests.support.streams import open_stream

SUBSCRIPTION = {"action": "subscribe", "subscription": {"events": ["memory.recorded"]}}

# what is tried, by `agent`, beside another agent's unit: the lowest authority that may
LADDER = {
    "attune": (2, lambda agent, _: agent.send("ATTUNE", {"scope": {"role": "analyst", "max_units": 1}})),
    "subscribe": (2, lambda agent, _: agent.send("SUBSCRIBE", SUBSCRIPTION)),
    "record": (4, lambda agent, _: agent.send("RECORD", finding())),
    "detect": (4, lambda agent, _: agent.send("DETECT", {"mode": "list"})),
    "contradict": (4, lambda agent, other: agent.send("RECORD", finding(relations=link("contradicts", other)))),
    "deregister itself": (4, lambda agent, _: agent.send("DEREGISTER", {"agent_id": agent.id})),
    "supersede": (6, lambda agent, other: agent.send("RECORD", finding(relations=link("supersedes", other)))),
    "retract": (6, lambda agent, other: agent.retract(other)),
    "deregister another": (8, lambda agent, _: agent.send("DEREGISTER", {"agent_id": "writer"})),
    "direct": (10, lambda agent, _: agent.send("RECORD", finding(type="human_directive"))),
}


@pytest.mark.parametrize("action", LADDER)
def test_each_action_starts_at_its_level(sqlite_node, action):
    level, attempt = LADDER[action]
    field = sqlite_node.new_field()
    other = field.register("writer").record()
    refused(attempt(field.register("below", authority=level - 1), other), 403, "FORBIDDEN")
    ok(attempt(field.register("at", authority=level), other))


def test_an_agent_gets_its_keys_authority_up_to_six(field, key):
    field.register("under-ten")
    key(2).register("under-two")
    assert {agent["id"]: agent["authority"] for agent in listed(field, "agents")} == {"under-ten": 6, "under-two": 2}


def test_an_agent_cannot_ask_for_more_than_its_key_has(key):
    refused(key(4).agent("eager").send("REGISTER", {"id": "eager", "role": "boss", "authority": 5}), 403, "FORBIDDEN")


def test_only_its_own_key_or_authority_ten_acts_as_an_agent(field, key):
    own = key(4).register("owned").record()
    impostor = key(8).agent("owned")
    refused(impostor.send("RECORD", finding()), 403, "FORBIDDEN")
    refused(impostor.get("/v1/units"), 403, "FORBIDDEN")
    refused(impostor.retract(own), 403, "FORBIDDEN")
    assert unit(field, field.agent("owned").record())["source"]["agent_id"] == "owned"


def test_a_standard_agent_retires_its_own_units(field):
    agent = field.register("standard", authority=4)
    first = agent.record()
    ok(agent.retract(agent.record("Lyon ships every day.", relations=link("supersedes", first))))
    assert [each["status"] for each in listed(field, "units")] == ["superseded", "retracted"]


def test_only_a_human_retires_a_directive(field):
    human, deputy = field.register("human", authority=10), field.register("deputy", authority=9)
    directive = human.record("Never ship on Sundays.", type="human_directive")
    refused(deputy.retract(directive), 403, "FORBIDDEN")
    refused(deputy.send("RECORD", finding(relations=link("supersedes", directive))), 403, "FORBIDDEN")
    ok(human.retract(directive))


@pytest.mark.parametrize(("authority", "classes"), [(2, 1), (4, 2), (7, 2), (8, 3)])
def test_classification_holds_on_every_way_of_reading(key, writer, authority, classes):
    agent = key(authority).register("agent", authority=authority)
    subscription = agent.subscribe("memory.recorded")
    units = [writer.record(f"A note that is {c}.", classification=c) for c in ("PUBLIC", "INTERNAL", "SENSITIVE")]
    last = writer.record("The last note.")
    visible = [*units[:classes], last]

    assert set(given(agent.attune())) == set(visible)
    assert agent.attune()["context_budget"]["units_available"] == status(agent)["units"] == len(visible)
    assert ids(listed(agent, "units")) == visible
    for hidden in units[classes:]:
        refused(agent.get(f"/v1/units/{hidden}"), 404, "UNIT_NOT_FOUND")
    with open_stream("sse", agent.client, subscription) as stream:
        assert stream.units_until(last) == visible


def test_an_author_reads_its_own_sensitive_unit(key):
    author = key(4).register("author")
    secret = author.record(classification="SENSITIVE")
    assert unit(author, secret)["classification"] == "SENSITIVE"
    assert given(author.attune(include_own=True)) == [secret]


def test_a_key_that_names_no_agent_sees_only_public_units_outside_sessions(field, key, writer):
    public = writer.record()
    writer.record(classification="INTERNAL")
    field.register("insider", session="audit").record()
    assert ids(listed(key(8), "units")) == [public]
    assert len(listed(field, "units")) == 3


def test_a_conflict_takes_the_higher_class_of_its_units(key, writer):
    public = writer.record("The audit found nothing.")
    secret = writer.record("The audit found fraud.", classification="SENSITIVE", relations=link("contradicts", public))
    outsider = key(6).register("outsider")
    assert len(writer.detect()) == 1
    assert outsider.detect() == listed(outsider, "conflicts") == outsider.attune()["conflicts"] == []
    refused(outsider.send("RECORD", finding(relations=link("contradicts", secret))), 404, "UNIT_NOT_FOUND")
    refused(outsider.retract(secret), 404, "UNIT_NOT_FOUND")
