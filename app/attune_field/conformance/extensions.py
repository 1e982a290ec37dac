"""What Attune Field adds to the protocol. No level depends on these."""

import httpx

from attune_field.conformance.agent import units_in
from attune_field.conformance.checklist import Checklist
from attune_field.conformance.samples import link
from attune_field.conformance.streams import listen
from attune_field.conformance.trial import Trial
from attune_field.conformance.verdicts import expect, expect_equal

checks = Checklist(level=None)


@checks.add(1, "A write that is sent again gets its first answer")
def retries(trial: Trial) -> None:
    writer = trial.agent()
    message = writer.envelope("RECORD", writer.finding())
    first, again = (trial.wire.send("RECORD", message).answer() for _ in range(2))
    expect_equal("the unit of a repeated message", again["memory_unit_id"], first["memory_unit_id"])
    changed = trial.wire.send("RECORD", message | {"payload": writer.finding()})
    changed.expect_refusal("another payload under a used message id", "DUPLICATE_MESSAGE_ID")


@checks.add(2, "An unknown key is refused by name")
def unknown_keys(trial: Trial) -> None:
    agent = trial.agent()
    reply = agent.send("ATTUNE", agent.attunement(max_tokenz=100))
    reply.expect_refusal("a misspelt key", "INVALID_PAYLOAD")
    expect("max_tokenz" in reply.body["message"], f"the refusal does not name the key: {reply}")


@checks.add(3, "A restarted agent takes its id back")
def resuming(trial: Trial) -> None:
    agent = trial.agent()
    expect_equal("the resumed id", agent.try_register(resume=True).answer()["agent"]["id"], agent.id)


@checks.add(4, "A batch answers each of its messages, in order")
def batches(trial: Trial) -> None:
    writer, reader = trial.pair()
    messages = [writer.envelope("RECORD", each) for each in (writer.finding(), writer.finding(intent=None))]
    results = trial.wire.post("/v1/record/batch", {"messages": messages}).answer()["results"]
    expect_equal("the list of statuses", [result["status"] for result in results], ["accepted", "rejected"])
    reader.unit(results[0]["memory_unit_id"])


@checks.add(5, "A stream resumes from a cursor with no gap or repeat, over WebSocket and SSE")
def cursors(trial: Trial) -> None:
    writer, reader = trial.pair()
    subscribed = reader.subscribe("memory.recorded")
    for key in ("websocket_url", "sse_url"):
        cursor = listen(trial.subject, subscribed[key], writer.record)[-1]["cursor"]
        missed = writer.record()
        resumed = str(httpx.URL(subscribed[key]).copy_set_param("cursor", cursor))
        backlog = [each["memory_unit_id"] for each in listen(trial.subject, resumed, writer.record)[:-1]]
        expect_equal(f"what {key} sent after the cursor", backlog, [missed])


@checks.add(6, "An agent is told when a unit that it was given goes stale")
def staleness(trial: Trial) -> None:
    writer, reader = trial.pair()
    old = writer.record()
    reader.unit(old)
    writer.record(relations=link("supersedes", old))
    trial.eventually(
        lambda: old in [notice["memory_unit_id"] for notice in reader.attune()["stale"]],
        "ATTUNE did not say that a superseded unit is stale",
    )


@checks.add(7, "Polling with catch_up misses nothing")
def catching_up(trial: Trial) -> None:
    writer, reader = trial.pair()
    recorded = [writer.record() for _ in range(3)]
    given: list[str] = []
    epoch = 0
    for _ in recorded:
        answer = reader.ask("ATTUNE", **reader.attunement(max_units=1, catch_up=True, since_epoch=epoch))
        given += units_in(answer)
        epoch = answer["epoch"]
    expect_equal("what three polls gave", given, recorded)


@checks.add(8, "as_of_epoch shows the field as it stood")
def time_travel(trial: Trial) -> None:
    writer, reader = trial.pair()
    old = writer.try_record().answer()
    writer.record(relations=link("supersedes", old["memory_unit_id"]))
    then = reader.units({"as_of_epoch": old["epoch"]})
    expect_equal(f"the field at epoch {old['epoch']}", list(then), [old["memory_unit_id"]])


@checks.add(9, "A false alarm can be dismissed, and both units stay", authority=6)
def dismissal(trial: Trial) -> None:
    writer, reader = trial.pair()
    dispute = trial.dispute(writer)
    reader.try_dismiss(dispute.id).answer()
    expect(dispute.id not in reader.conflicts(status=["detected"]), "a dismissed conflict is still open")
    for unit_id in (dispute.earlier, dispute.later):
        expect(reader.unit(unit_id)["status"] != "contested", "a unit is still contested after a dismissal")


@checks.add(10, "A SENSITIVE unit is kept from agents below authority 8")
def classification(trial: Trial) -> None:
    writer, reader = trial.pair()
    hidden = writer.record(classification="SENSITIVE")
    reader.unit(writer.record())
    expect(hidden not in reader.units(), "ATTUNE gave a SENSITIVE unit")
    direct = trial.wire.get(f"/v1/units/{hidden}", agent_id=reader.id, session_id=reader.session)
    direct.expect_refusal("reading a SENSITIVE unit by its id", "UNIT_NOT_FOUND")


@checks.add(11, "A task is freed when its holder's lease runs out")
def leases(trial: Trial) -> None:
    holder, watcher = trial.pair()
    task_id = holder.new_task()
    expect_equal("the holder", holder.task("claim", task_id, lease_seconds=0.2)["assignee"], holder.id)
    trial.eventually(lambda: watcher.task("get", task_id)["state"] == "pending", "the task was not pending again")
