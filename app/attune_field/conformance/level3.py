"""Level 3: tasks and sessions, keys and authority, and every strategy."""

from concurrent.futures import ThreadPoolExecutor

from attune_field.conformance import mcp_binding
from attune_field.conformance.checklist import Checklist
from attune_field.conformance.compacting import Compacting
from attune_field.conformance.merging import Merging
from attune_field.conformance.trial import Trial, unique
from attune_field.conformance.verdicts import NotChecked, expect, expect_equal

checks = Checklist(level=3)

_READ_ROUTES = ("/v1/field/status", "/v1/agents", "/v1/conflicts")
_STATE_AFTER = {
    "assign": "assigned",
    "claim": "assigned",
    "start": "in_progress",
    "block": "blocked",
    "complete": "completed",
    "fail": "failed",
    "cancel": "cancelled",
}
_LIVES = (
    # The moves of one task, and one that must then be refused.
    ("claim start block start complete", "cancel"),
    ("assign start block complete", "claim"),
    ("claim fail", "start"),
    ("claim start fail", "complete"),
    ("claim start block fail", "claim"),
    ("cancel", "claim"),
    ("claim cancel", "start"),
    ("claim start cancel", "complete"),
    ("claim start block cancel", "start"),
    ("claim", "complete"),
    ("assign", "block"),
)


@checks.add(1, "SESSION runs a session's life, and COORDINATE keeps its tasks", ours="payloads")
def coordination(trial: Trial) -> None:
    trial.expect_offered("SESSION", "COORDINATE")
    owner, member = trial.pair()
    session = owner.ask("SESSION", action="create", id=unique("session"), goal="Conformance check")["session"]["id"]
    joined = member.ask("SESSION", action="join", id=session)["session"]
    expect(member.id in joined["members"], "an agent that joined is not a member")
    owner.session = member.session = session

    task_id = owner.new_task()
    listed = [task["id"] for task in member.ask("COORDINATE", action="list")["tasks"]]
    expect_equal("the session's list of tasks", listed, [task_id])

    for action, status in {"pause": "paused", "resume": "active", "end": "ended"}.items():
        expect_equal(f"the status after {action}", owner.ask("SESSION", action=action)["session"]["status"], status)
        if status == "active":
            member.record()
        else:
            member.try_record().expect_refusal(f"RECORD in a session that is {status}", "INVALID_TRANSITION")


@checks.add(2, "A task makes every allowed move and no other, and one claim wins a race", ours="payloads and states")
def task_states(trial: Trial) -> None:
    trial.expect_offered("COORDINATE")
    worker = trial.agent()  # The first in the session, so that it may cancel.
    rivals = [trial.agent() for _ in range(4)]
    task_id = worker.new_task()
    expect_equal("a new task's state", worker.task("get", task_id)["state"], "pending")
    with ThreadPoolExecutor(len(rivals)) as pool:
        claims = list(pool.map(lambda rival: rival.try_task("claim", task_id), rivals))
    winners = [rival.id for rival, claim in zip(rivals, claims, strict=True) if claim.served]
    expect(len(winners) == 1, f"{len(winners)} of {len(rivals)} racing claims won")
    expect_equal("the holder", worker.task("get", task_id)["assignee"], winners[0])

    waiting = worker.new_task(depends_on=[task_id])
    worker.try_task("claim", waiting)
    worker.try_task("start", waiting).expect_refusal("starting a task before its dependency is complete")

    for moves, forbidden in _LIVES:
        task_id = worker.new_task()
        for action in moves.split():
            task = worker.task(action, task_id, **({"assignee": worker.id} if action == "assign" else {}))
            expect_equal(f"the state after {action}", task["state"], _STATE_AFTER[action])
        worker.try_task(forbidden, task_id).expect_refusal(f"{forbidden} after {moves!r}", "INVALID_TRANSITION")


@checks.add(3, "MERGE has all seven strategies", authority=6)
def strategies(trial: Trial) -> None:
    merging = Merging(trial)
    merging.last_write_wins()
    merging.confidence_weighted()
    merging.human_escalation()
    merging.evidence_count()
    merging.authority()
    merging.synthesis()
    merging.vote()


@checks.add(4, "A request without a valid key is refused", ours="bearer header")
def authentication(trial: Trial) -> None:
    agent = trial.agent()
    for what, credentials in {"no key": {}, "a made-up key": {"Authorization": f"Bearer {unique('key')}"}}.items():
        for operation, payload in {"ATTUNE": agent.attunement(), "RECORD": agent.finding()}.items():
            reply = trial.wire.send(operation, agent.envelope(operation, payload), credentials)
            reply.expect_refusal(f"{operation} with {what}")
        for path in _READ_ROUTES:
            trial.wire.get(path, credentials).expect_refusal(f"GET {path} with {what}")


@checks.add(5, "Each rung of authority is refused what belongs to a higher one", authority=6, ours="way of granting it")
def authority(trial: Trial) -> None:
    if not trial.subject.extended:
        raise NotChecked("the protocol does not say how an agent gets its authority, and this Field lacks our way")
    writer = trial.agent()  # The first in the session has a creator's rights there.
    auditor, observer, standard, senior = (trial.agent(authority=rung) for rung in (0, 2, 4, 6))
    dispute = trial.dispute(writer)

    auditor.try_replay(dispute.earlier).answer()
    auditor.send("ATTUNE", auditor.attunement()).expect_refusal("ATTUNE at authority 0", "FORBIDDEN")
    observer.attune()
    observer.try_record().expect_refusal("RECORD at authority 2", "FORBIDDEN")
    standard.record()
    standard.try_merge(dispute.id, "last_write_wins").expect_refusal("MERGE at authority 4", "FORBIDDEN")
    for_another = standard.try_task("create", unique("task"), title="Count the boats", assignee=writer.id)
    for_another.expect_refusal("a task for another agent at authority 4", "FORBIDDEN")
    senior.try_merge(dispute.id, "human_escalation").answer()
    overruling = senior.try_merge(dispute.id, "authority", winner_id=dispute.later)
    overruling.expect_refusal("settling an escalated conflict at authority 6", "FORBIDDEN")
    senior.send("SESSION", {"action": "pause"}).expect_refusal("pausing another's session at authority 6", "FORBIDDEN")


@checks.add(6, "An agent sees only its session's units, and of those what its role may", ours="SESSION payload")
def visibility(trial: Trial) -> None:
    writer, outsider = trial.agent(), trial.agent(session=unique("session"))
    dispute = trial.dispute(writer)
    expect(dispute.earlier not in outsider.units(), "ATTUNE gave a unit of another session")
    expect(dispute.id not in outsider.conflicts(), "DETECT listed a conflict of another session")
    traced = outsider.try_replay(dispute.earlier)
    expect(not (traced.served and traced.body["timeline"]), "REPLAY traced a unit of another session")
    intruding = outsider.send("ATTUNE", outsider.attunement(), session_id=trial.session)
    expect(dispute.earlier not in intruding.response.text, "an agent read a session that it had not joined")

    trial.expect_offered("SESSION")
    rules = {"harbour clerk": ["decision"]}
    writer.session = writer.ask("SESSION", action="create", id=unique("session"), role_visibility=rules)["session"][
        "id"
    ]
    hidden, shown = writer.record(), writer.record(type="decision")
    trial.agent(session=writer.session).unit(hidden)
    clerk = trial.agent("harbour clerk", writer.session)
    clerk.unit(shown)
    for role in (clerk.role, writer.role):  # The role in a scope is only a claim.
        expect(hidden not in clerk.units({"role": role}), "ATTUNE gave a type that the agent's role may not see")


@checks.add(7, "COMPACT archives, summarizes and purges", authority=10)
def compaction(trial: Trial) -> None:
    compacting = Compacting(trial)
    compacting.archive()
    compacting.summarize()
    compacting.purge()


@checks.add(8, "The Field has two of the protocol's bindings")
def bindings(trial: Trial) -> None:
    for path in _READ_ROUTES:
        reply = trial.wire.get(path)
        expect(reply.served, f"the HTTP binding lacks GET {path}: {reply}")
        media_type = reply.response.headers.get("Content-Type", "").partition(";")[0]
        expect_equal(f"the Content-Type of GET {path}", media_type, "application/json")
    # Streams carry no operation, and the protocol counts them as part of the HTTP binding.
    if lack := mcp_binding.lack(trial.wire):
        raise NotChecked(f"the HTTP binding holds, but {lack}, and a native SDK cannot be seen from this URL")
