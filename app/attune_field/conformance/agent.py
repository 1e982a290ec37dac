"""One agent's messages. `send` gives the reply, whatever it is; the other verbs fail the check on a refusal."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from attune_field.conformance.samples import finding
from attune_field.conformance.verdicts import NotChecked, expect
from attune_field.conformance.wire import Body, Reply, Wire


@dataclass
class Agent:
    wire: Wire
    id: str
    role: str
    session: str
    facts: Iterator[str]
    """What to record when the content does not matter."""
    subscriptions: list[str] = field(default_factory=list)

    def envelope(self, operation: str, payload: object, /, **changes: Any) -> dict[str, Any]:
        return {
            "protocol": "akashik",
            "version": "0.1.0",
            "id": uuid.uuid4().hex,
            "operation": operation,
            "agent_id": self.id,
            "session_id": self.session,
            "epoch": 0,
            "payload": payload,
        } | changes

    def send(self, operation: str, payload: object, /, **changes: Any) -> Reply:
        return self.wire.send(operation, self.envelope(operation, payload, **changes))

    def ask(self, operation: str, /, **payload: Any) -> Body:
        return self.send(operation, payload).answer()

    def try_register(self, **more: Any) -> Reply:
        return self.send("REGISTER", {"id": self.id, "role": self.role, **more})

    def finding(self, content: str | None = None, **changes: Any) -> dict[str, Any]:
        return finding(content or next(self.facts), **changes)

    def try_record(self, content: str | None = None, **changes: Any) -> Reply:
        return self.send("RECORD", self.finding(content, **changes))

    def record(self, content: str | None = None, **changes: Any) -> str:
        """The new unit's id."""
        return str(self.try_record(content, **changes).answer()["memory_unit_id"])

    def attunement(self, **scope: Any) -> dict[str, Any]:
        """An ATTUNE payload."""
        return {"scope": {"role": self.role, "max_units": 100} | scope}

    def attune(self, scope: dict[str, Any] | None = None, **payload: Any) -> Body:
        """All that is in scope, so that a unit which is absent was left out and not merely cut."""
        for max_units in (100, 1000):
            answer = self.ask("ATTUNE", **self.attunement(max_units=max_units, **scope or {}), **payload)
            if len(answer["record"]) < max_units:
                return answer
        raise NotChecked("ATTUNE gives over 1,000 units in a new session, so the suite cannot find its own")

    def units(self, scope: dict[str, Any] | None = None, **payload: Any) -> dict[str, Body]:
        """What ATTUNE gives, by id."""
        return units_in(self.attune(scope, **payload))

    def unit(self, unit_id: str) -> Body:
        units = self.units()
        expect(unit_id in units, f"ATTUNE does not give {unit_id}, which another agent recorded")
        return units[unit_id]

    def scores(self, unit_ids: list[str], scope: dict[str, Any] | None = None, **payload: Any) -> list[float]:
        """The relevance of these units, which is 0 for one that is left out."""
        record = self.attune(scope, **payload)["record"]
        scores = {each["memory_unit"]["id"]: each["relevance_score"] for each in record}
        return [scores.get(unit_id, 0) for unit_id in unit_ids]

    def conflicts(self, **filter: list[str]) -> dict[str, Body]:
        """What DETECT lists, by id."""
        return {each["id"]: each for each in self.ask("DETECT", mode="list", filter=filter)["conflicts"]}

    def try_merge(self, conflict_id: str, strategy: str, **resolution: str) -> Reply:
        resolution = {"rationale": "Chosen by the conformance suite", **resolution}
        return self.send("MERGE", {"conflict_id": conflict_id, "strategy": strategy, "resolution": resolution})

    def subscribe(self, *events: str) -> Body:
        """The protocol does not say how an answer names its subscription, so the id is chosen here."""
        self.subscriptions.append(name := f"{self.id}-{len(self.subscriptions)}")
        return self.ask("SUBSCRIBE", action="subscribe", subscription={"id": name, "events": events})

    def try_replay(self, unit_id: str, depth: str = "full_trace") -> Reply:
        return self.send("REPLAY", {"target_type": "memory_unit", "target_id": unit_id, "depth": depth})

    def try_task(self, action: str, task_id: str, **more: Any) -> Reply:
        return self.send("COORDINATE", {"action": action, "task_id": task_id, **more})

    def task(self, action: str, task_id: str, **more: Any) -> Body:
        task: Body = self.try_task(action, task_id, **more).answer()["task"]
        return task

    def new_task(self, **more: Any) -> str:
        return str(
            self.task("create", f"conformance-{uuid.uuid4().hex[:12]}", title="Survey the harbour", **more)["id"]
        )

    def retract(self, unit_id: str) -> None:
        self.wire.post(f"/v1/units/{unit_id}/retract", {"agent_id": self.id, "reason": "Conformance check"}).answer()

    def try_dismiss(self, conflict_id: str) -> Reply:
        dismissal = {"agent_id": self.id, "rationale": "Conformance check"}
        return self.wire.post(f"/v1/conflicts/{conflict_id}/dismiss", dismissal)


def units_in(attunement: Body) -> dict[str, Body]:
    return {each["memory_unit"]["id"]: each["memory_unit"] for each in attunement["record"]}


def sides(conflict: Body) -> set[str]:
    return {conflict["unit_a"], conflict["unit_b"]}
