"""What one check works with: a session and agents that nothing else uses, and their removal afterwards."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

from attune_field.conformance.agent import Agent
from attune_field.conformance.samples import FACTS, ROLE, link
from attune_field.conformance.verdicts import Failed, Verdict, expect
from attune_field.conformance.wire import Body, Wire

MISSHAPEN = (TypeError, AttributeError, LookupError, ValueError)
"""What reading an answer of the wrong shape raises."""


@dataclass
class Subject:
    """The Field under test, and what is known of it."""

    wire: Wire
    patience: float
    """Seconds to wait for what a Field may do after it has answered."""
    restart: Callable[[], None] | None = None
    capabilities: Body = field(default_factory=Body)
    authority: int | None = None
    """The key's, rounded down to a rung. Only a Field with our extensions tells."""
    left_behind: list[str] = field(default_factory=list)
    """Agents that could not be deregistered."""

    @property
    def extended(self) -> bool:
        return self.authority is not None

    def offers(self, operation: str) -> bool:
        return operation in (self.capabilities.get("supported_operations") or ())


class Dispute(NamedTuple):
    id: str
    earlier: str
    later: str


def unique(kind: str) -> str:
    return f"conformance-{kind}-{uuid.uuid4().hex[:12]}"


class Trial:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.wire = subject.wire
        self.session = unique("session")
        self._facts = cycle(FACTS)
        self._agents: list[Agent] = []
        self._sessions: set[str] = set()

    def stranger(self, role: str = ROLE, session: str | None = None) -> Agent:
        """An agent that has not registered."""
        self._agents.append(agent := Agent(self.wire, unique("agent"), role, session or self.session, self._facts))
        self._sessions.add(agent.session)
        return agent

    def agent(self, role: str = ROLE, session: str | None = None, **registration: Any) -> Agent:
        agent = self.stranger(role, session)
        agent.try_register(**registration).answer()
        return agent

    def pair(self) -> tuple[Agent, Agent]:
        """A writer and a reader, since no agent is given its own units."""
        return self.agent(), self.agent()

    def dispute(self, writer: Agent, earlier: object = None, later: object = None) -> Dispute:
        """Two units, with these confidences if any, of which the later says that it contradicts the earlier."""
        first = writer.record(**_with(earlier))
        answer = writer.try_record(relations=link("contradicts", first), **_with(later)).answer()
        expect(answer["conflicts_detected"], "a RECORD with a contradicts relation named no conflict")
        return Dispute(answer["conflicts_detected"][0], first, answer["memory_unit_id"])

    def expect_offered(self, *operations: str) -> None:
        for operation in operations:
            expect(self.subject.offers(operation), f"{operation} is not among the Field's supported_operations")

    def eventually(self, holds: Callable[[], object], otherwise: str) -> None:
        deadline = time.monotonic() + self.subject.patience
        while not holds():
            if time.monotonic() > deadline:
                raise Failed(f"{otherwise} within {self.subject.patience:g} s")
            time.sleep(0.2)

    def close(self) -> None:
        if self.subject.extended:
            for session in sorted(self._sessions):
                with suppress(Verdict, *MISSHAPEN):
                    self._dismiss_conflicts(session)
        for agent in self._agents:
            try:
                self._remove(agent)
            except Verdict:
                self.subject.left_behind.append(agent.id)

    def _dismiss_conflicts(self, session: str) -> None:
        """An open conflict would wait in the operator's list for ever."""
        sweeper = self.agent(session=session, authority=self.subject.authority)
        own = [agent.id for agent in self._agents]
        for conflict_id in sweeper.conflicts(status=["detected", "resolving", "escalated"], involving_agents=own):
            sweeper.try_dismiss(conflict_id)

    def _remove(self, agent: Agent) -> None:
        for name in agent.subscriptions:
            agent.send("SUBSCRIBE", {"action": "unsubscribe", "subscription": {"id": name}})
        # Outside its session, which a check may have paused or ended.
        farewell = agent.envelope("DEREGISTER", {"agent_id": agent.id}, session_id=None)
        reply = self.wire.send("DEREGISTER", farewell)
        if reply.code == "FORBIDDEN" and self.subject.extended:
            # It asked for too little authority to leave.
            agent.send("REGISTER", {"id": agent.id, "role": agent.role, "resume": True}, session_id=None)
            reply = self.wire.send("DEREGISTER", farewell)
        if reply.code != "AGENT_NOT_REGISTERED":
            reply.answer()


def _with(confidence: object) -> dict[str, Any]:
    return {"confidence": confidence} if confidence else {}
