"""COORDINATE and HANDOFF."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import about, entry, given, link, listed, ok, refused
from tests.support.streams import open_stream


@pytest.fixture
def lead(field):
    lead = field.register("lead")
    ok(lead.task("create", "fix", title="Fix the connection pool"))
    return lead


@pytest.fixture
def worker(field):
    return field.register("worker", authority=4)


def state(response):
    task = ok(response)["task"]
    return task["state"], task["assignee"]


def doing(field, agent):
    return next((each["status"], each["current_task_id"]) for each in listed(field, "agents") if each["id"] == agent.id)


def test_a_task_goes_through_its_states_and_its_agent_with_it(field, lead, worker):
    for action, reached, status in [
        ("claim", "assigned", "idle"),
        ("start", "in_progress", "working"),
        ("block", "blocked", "waiting"),
        ("start", "in_progress", "working"),
    ]:
        assert state(worker.task(action, "fix")) == (reached, "worker")
        assert doing(field, worker) == (status, "fix")
    done = ok(worker.task("complete", "fix", result={"size": 40}))["task"]
    assert (done["state"], done["result"], done["lease_expires_at"]) == ("completed", {"size": 40}, None)
    assert doing(field, worker) == ("idle", None)
    assert ok(lead.task("list"))["tasks"] == [ok(lead.task("get", "fix"))["task"]] == [done]
    for action in ("claim", "start", "block", "complete", "fail", "cancel", "heartbeat"):
        refused(worker.task(action, "fix"), 409, "INVALID_TRANSITION")


def test_of_racing_claims_one_wins(field, lead):
    agents = [field.register(f"agent-{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda agent: agent.task("claim", "fix"), agents))
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 7


def test_a_task_starts_only_after_what_it_depends_on(lead, worker):
    ok(lead.task("create", "ship", depends_on=["fix"], assignee="worker"))
    assert "'fix'" in refused(worker.task("start", "ship"), 409, "INVALID_TRANSITION")["message"]
    for action in ("claim", "start", "complete"):
        ok(lead.task(action, "fix"))
    assert state(worker.task("start", "ship")) == ("in_progress", "worker")
    refused(lead.task("create", "loop", depends_on=["loop"]), 422, "INVALID_PAYLOAD")
    refused(lead.task("create", "early", depends_on=["later"]), 404, "TASK_NOT_FOUND")
    refused(lead.task("create", "fix", depends_on=["ship"]), 409, "INVALID_TRANSITION")


def test_others_tasks_take_authority(field, lead, worker):
    refused(worker.task("assign", "fix", assignee="lead"), 403, "FORBIDDEN")
    refused(lead.task("assign", "fix", assignee="nobody"), 403, "AGENT_NOT_REGISTERED")
    ok(lead.task("claim", "fix"))
    for attempt in (
        worker.task("start", "fix"),
        worker.task("cancel", "fix"),
        worker.task("assign", "fix", assignee="worker"),
    ):
        refused(attempt, 403, "FORBIDDEN")
    assert state(field.register("boss", authority=8).task("cancel", "fix")) == ("cancelled", "lead")


def test_a_lease_that_runs_out_fails_its_agent_and_frees_the_task(field, lead, worker):
    subscription = lead.subscribe("agent.failed")
    ok(lead.task("create", "kept"))
    ok(lead.task("claim", "kept", lease_seconds=1))
    assert ok(lead.task("heartbeat", lease_seconds=600))["tasks"][0]["lease_seconds"] == 600
    ok(worker.task("claim", "fix", lease_seconds=1))
    with open_stream("sse", field, subscription) as stream:
        assert stream.take(1)[0]["task_id"] == "fix"
    assert (state(lead.task("get", "fix")), doing(field, worker)) == (("pending", None), ("failed", None))
    assert state(lead.task("get", "kept")) == ("assigned", "lead")
    refused(worker.task("heartbeat", "fix"), 409, "INVALID_TRANSITION")
    ok(worker.task("claim", "fix"))
    assert doing(field, worker) == ("idle", "fix")


def test_an_agent_keeps_its_task_over_a_restart_and_loses_it_by_leaving(field, lead, worker):
    ok(worker.task("claim", "fix"))
    assert (
        ok(worker.send("REGISTER", {"id": "worker", "role": "dba", "resume": True}))["agent"]["current_task_id"]
        == "fix"
    )
    assert ok(worker.send("DEREGISTER", {"agent_id": "worker"}))["cleanup"]["tasks_reassigned"] == 1
    assert state(lead.task("get", "fix")) == ("pending", None)


def test_events_reach_those_concerned_and_those_interested(field, lead, worker):
    dba = field.register("dba", role="database administrator", interests=["connection pools"])
    addressed, scored = (
        worker.subscribe("task.assigned", min_relevance=1),
        dba.subscribe("task.assigned", min_relevance=0.5),
    )
    ok(lead.task("create", "cake", title="Order a birthday cake", assignee="worker"))
    ok(lead.task("assign", "fix", assignee="worker"))
    with open_stream("sse", field, addressed) as own, open_stream("sse", field, scored) as other:
        assert [(each["task_id"], each["requires_action"]) for each in own.take(2)] == [("cake", True), ("fix", True)]
        assert other.take(1)[0]["task_id"] == "fix"


def test_tasks_feed_ranking_and_the_temporal_layers(lead, worker):
    ok(lead.task("create", "ship", depends_on=["fix"], assignee="worker"))
    own, earlier, other = (lead.record("It went well.", intent=about(task_id)) for task_id in ("ship", "fix", "misc"))
    answer = worker.attune()
    assert given(answer) == [own, earlier, other]
    assert "depends on" in entry(answer, earlier)["relevance_reason"]
    ok(lead.task("cancel", "fix"))
    assert given(worker.attune(temporal_layers=["past"])) == [earlier]
    assert given(worker.attune(temporal_layers=["present"])) == [own, other]


def test_a_handoff_moves_the_task_with_what_matters_most(field, lead, worker):
    def record(content, type="finding", **more):
        return lead.record(content, type=type, intent=about("fix"), **more)

    essential = [
        record("We use PgBouncer.", "decision"),
        record("No downtime.", "constraint"),
        record("Who reviews?", "question"),
    ]
    essential.append(record("Twenty will do."))
    essential.append(record("The graphs disagree.", relations=link("contradicts", essential[-1])))
    answered = record("Which host?", "question")
    rest = [answered, record("The old one.", relations=link("answers", answered))]
    lead.record("We serve soup.", type="decision")
    subscription = worker.subscribe("handoff.incoming", min_relevance=1)
    ok(lead.task("claim", "fix"))
    ok(lead.task("start", "fix"))
    ok(lead.handoff("offer", "fix", to_agent="worker", note="Over to you"))
    with open_stream("sse", field, subscription) as stream:
        assert "Over to you" in stream.take(1)[0]["summary"]
    refused(field.register("other").handoff("accept", "fix"), 403, "FORBIDDEN")

    message = worker.envelope("HANDOFF", {"action": "accept", "task_id": "fix"})
    accepted = ok(field.send(message))
    assert (accepted["task"]["state"], accepted["task"]["assignee"]) == ("in_progress", "worker")
    assert sorted(given(accepted["context"])) == sorted(essential + rest)
    assert len(accepted["context"]["conflicts"]) == 1
    assert ok(field.send(message)) == accepted
    assert (doing(field, lead), doing(field, worker)) == (("idle", None), ("working", "fix"))

    ok(worker.handoff("offer", "fix", to_agent="lead", max_tokens=900))
    tight = ok(lead.handoff("accept", "fix"))["context"]
    assert tight["context_budget"]["tokens_used"] <= 900
    assert set() < set(given(tight)) <= set(essential)


def test_an_offer_can_be_rejected_and_lapses_with_the_task(lead, worker):
    refused(lead.handoff("offer", "fix", to_agent="worker"), 409, "INVALID_TRANSITION")
    ok(lead.task("claim", "fix"))
    refused(worker.handoff("offer", "fix", to_agent="lead"), 403, "FORBIDDEN")
    ok(lead.handoff("offer", "fix", to_agent="worker"))
    assert state(worker.handoff("reject", "fix")) == ("assigned", "lead")
    refused(worker.handoff("accept", "fix"), 409, "INVALID_TRANSITION")
    ok(lead.handoff("offer", "fix", to_agent="worker"))
    ok(lead.task("fail", "fix"))
    refused(worker.handoff("accept", "fix"), 409, "INVALID_TRANSITION")
