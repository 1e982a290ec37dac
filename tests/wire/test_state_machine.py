"""Random operations against a simple model. At the end, the log must account for all that they left behind."""

import asyncio

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from attune_field.operations.verify import reports_on
from attune_field.settings import Settings
from tests.support.client import finding, link, listed, ok, status, sure

AGENTS = st.sampled_from(["ann", "ben", "human"])
TASKS = st.sampled_from(["a", "b"])
PICK = st.integers(0, 50)
TEXTS = st.sampled_from(["Retries are on", "Retries are off", "The cache holds 4 GB.", "Lunch is at noon."])
STRATEGIES = [
    "last_write_wins",
    "confidence_weighted",
    "evidence_count",
    "authority",
    "synthesis",
    "vote",
    "human_escalation",
]
MOVES = {
    "claim": "assigned",
    "start": "in_progress",
    "block": "blocked",
    "complete": "completed",
    "fail": "failed",
    "cancel": "cancelled",
}


class Team(RuleBasedStateMachine):
    def __init__(self, field):
        super().__init__()
        self.field = field
        self.agents = {
            name: field.register(name, authority=10 if name == "human" else 6) for name in ("ann", "ben", "human")
        }
        self.epoch, self.units, self.retired, self.tasks = 0, {}, set(), {}

    def done(self, response):
        assert response.status_code < 500, response.text
        if response.status_code == 200 and "epoch" in response.json():
            assert response.json()["epoch"] > self.epoch
        return response.status_code == 200

    def a_unit(self, pick):
        return list(self.units)[pick % len(self.units)]

    @rule(
        who=AGENTS,
        text=TEXTS,
        score=st.sampled_from([0.5, 0.9]),
        pick=PICK,
        relation=st.sampled_from([None, "contradicts", "supersedes", "depends_on"]),
    )
    def record(self, who, text, score, pick, relation):
        relations = link(relation, self.a_unit(pick)) if relation and self.units else None
        self.done(self.agents[who].send("RECORD", finding(text, confidence=sure(score), relations=relations)))

    @precondition(lambda self: self.units)
    @rule(who=AGENTS, pick=PICK, how=st.sampled_from(["retract", "archive", "summarize", "purge"]))
    def withdraw(self, who, pick, how):
        agent, unit_id = self.agents[who], self.a_unit(pick)
        if how != "retract":
            self.done(agent.compact(how, unit_ids=[unit_id]))
        elif agent.retract(unit_id).status_code == 200:
            self.retired.add(unit_id)

    @rule(who=AGENTS, pick=PICK, strategy=st.sampled_from([*STRATEGIES, "dismiss"]))
    def settle(self, who, pick, strategy):
        agent = self.agents[who]
        if conflicts := listed(agent, "conflicts"):
            conflict = conflicts[pick % len(conflicts)]
            named = {"winner_id": conflict["unit_a"]} if strategy in ("authority", "vote") else {}
            named |= {"synthesis": "It depends."} if strategy == "synthesis" else {}
            self.done(
                agent.dismiss(conflict["id"])
                if strategy == "dismiss"
                else agent.merge(conflict["id"], strategy, **named)
            )

    @rule(who=AGENTS)
    def attune(self, who):
        answer = self.agents[who].attune()
        held = {side for each in answer["conflicts"] for side in (each["unit_a"], each["unit_b"])}
        for given in (each["memory_unit"] for each in answer["record"]):
            assert given["id"] not in self.retired
            assert (given["status"] == "contested") == (given["id"] in held)

    @rule(who=AGENTS, task_id=TASKS, action=st.sampled_from(["claim", "claim", "start", *MOVES]))
    def work(self, who, task_id, action):
        agent = self.agents[who]
        if task_id not in self.tasks:
            ok(agent.task("create", task_id))
            self.tasks[task_id] = ("pending", None)
        state, owner = self.tasks[task_id]
        if self.done(agent.task(action, task_id)):
            assert state == "pending" if action == "claim" else action == "cancel" or owner == who
            self.tasks[task_id] = (MOVES[action], who if action == "claim" else owner)
        else:
            assert (action, state) != ("claim", "pending")

    @rule(giver=AGENTS, taker=AGENTS, task_id=TASKS)
    def hand_over(self, giver, taker, task_id):
        if self.done(self.agents[giver].handoff("offer", task_id, to_agent=taker)):
            assert self.tasks[task_id][1] == giver
            ok(self.agents[taker].handoff("accept", task_id))
            self.tasks[task_id] = (self.tasks[task_id][0], taker)

    @rule(who=AGENTS)
    def leave_and_come_back(self, who):
        ok(self.agents[who].send("DEREGISTER", {"agent_id": who}))
        self.field.register(who, authority=10 if who == "human" else 6)
        for task_id, (state, owner) in self.tasks.items():
            if owner == who and state in ("assigned", "in_progress", "blocked"):
                self.tasks[task_id] = ("pending", None)

    @invariant()
    def nothing_is_out_of_order(self):
        # Deferred detection may write between the two reads, so they are held to one epoch.
        while True:
            epoch, units, conflicts = (
                status(self.field)["epoch"],
                listed(self.field, "units"),
                listed(self.field, "conflicts"),
            )
            if status(self.field)["epoch"] == epoch:
                break
        assert epoch >= self.epoch
        self.epoch = epoch
        held = {side for each in conflicts for side in (each["unit_a"], each["unit_b"])}
        assert held == {each["id"] for each in units if each["status"] == "contested"}
        for each in units:
            lasting = {key: value for key, value in each.items() if key not in ("status", "archived")}
            assert self.units.setdefault(each["id"], lasting) == lasting
            if each["status"] in ("superseded", "retracted"):
                self.retired.add(each["id"])
            else:
                assert each["id"] not in self.retired

    @invariant()
    def each_task_has_the_one_owner_that_the_model_says(self):
        tasks = ok(self.agents["ann"].task("list"))["tasks"]
        assert {each["id"]: (each["state"], each["assignee"]) for each in tasks} == self.tasks
        working_on = [each["current_task_id"] for each in listed(self.field, "agents") if each["current_task_id"]]
        assert len(working_on) == len(set(working_on))


def test_random_operations_keep_the_invariants(node):
    limits = settings(
        max_examples=8, stateful_step_count=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(7)(lambda: Team(node.new_field())), settings=limits)
    reports = asyncio.run(reports_on(Settings(data_dir=node.data_dir, database_url=node.env["ATTUNE_DATABASE_URL"])))
    assert sum(report.events for report in reports) > 200
    assert [fault for report in reports for fault in report.faults] == []
