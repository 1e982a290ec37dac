"""COORDINATE and HANDOFF, as `agent.tasks`."""

from collections.abc import Sequence
from typing import Any

from pydantic import JsonValue

from attune._context import Context
from attune._leases import Leases
from attune._link import given
from attune._membership import Membership
from attune_protocol.tasks import CoordinateAnswer, HandoffAnswer, Task, TaskAction


class Acceptance(HandoffAnswer):
    """A task that has changed hands, and what its new holder needs to know."""

    context: Context


class _OneTask(CoordinateAnswer):
    task: Task


class Tasks:
    """The tasks of the agent's session. Heartbeats are sent for those that it claims, starts or accepts."""

    def __init__(self, member: Membership, leases: Leases) -> None:
        self._member = member
        self._leases = leases

    async def create(
        self,
        task_id: str | None = None,
        *,
        title: str | None = None,
        depends_on: Sequence[str] | None = None,
        assignee: str | None = None,
    ) -> Task:
        """Add a task. It can start once the tasks that it depends on, which must exist, are completed."""
        return await self._send("create", task_id, title=title, depends_on=depends_on, assignee=assignee)

    async def assign(self, task_id: str, *, assignee: str) -> Task:
        """Give a task to an agent. Its lease begins when that agent starts it."""
        return await self._part("assign", task_id, assignee=assignee)

    async def claim(self, task_id: str, *, lease_seconds: float | None = None) -> Task:
        """Take a pending task. Of agents that race for it, all but one get `InvalidTransition`."""
        return await self._move("claim", task_id, lease_seconds=lease_seconds)

    async def start(self, task_id: str, *, lease_seconds: float | None = None) -> Task:
        """Begin a task that is this agent's, or go on with one that was blocked."""
        return await self._move("start", task_id, lease_seconds=lease_seconds)

    async def block(self, task_id: str, *, result: JsonValue = None) -> Task:
        """Say that a task is waiting, and in `result` for what. It stays this agent's."""
        return await self._send("block", task_id, result=result)

    async def complete(self, task_id: str, *, result: JsonValue = None) -> Task:
        return await self._part("complete", task_id, result=result)

    async def fail(self, task_id: str, *, result: JsonValue = None) -> Task:
        return await self._part("fail", task_id, result=result)

    async def cancel(self, task_id: str, *, result: JsonValue = None) -> Task:
        return await self._part("cancel", task_id, result=result)

    async def heartbeat(self, task_id: str | None = None, *, lease_seconds: float | None = None) -> list[Task]:
        """Renew one lease or all, and keep renewing them. A restarted agent takes its tasks up again with this."""
        payload = given(action="heartbeat", task_id=task_id, lease_seconds=lease_seconds)
        answer = await self._member.send(CoordinateAnswer, "COORDINATE", payload)
        renewed = [answer.task] if answer.task else answer.tasks or []
        for task in renewed:
            self._leases.follow(self._member, task)
        return renewed

    async def offer(
        self, task_id: str, *, to_agent: str, note: str | None = None, max_tokens: int | None = None
    ) -> HandoffAnswer:
        """Offer a task to another agent. It stays this agent's until the other accepts."""
        payload = given(action="offer", task_id=task_id, to_agent=to_agent, note=note, max_tokens=max_tokens)
        answer = await self._member.send(HandoffAnswer, "HANDOFF", payload)
        self._leases.expect_parting(self._member, task_id)
        return answer

    async def accept(self, task_id: str, *, note: str | None = None, max_tokens: int | None = None) -> Acceptance:
        """Take a task that was offered, with its context."""
        payload = given(action="accept", task_id=task_id, note=note, max_tokens=max_tokens)
        answer = await self._member.send(Acceptance, "HANDOFF", payload)
        self._leases.follow(self._member, answer.task)
        return answer

    async def reject(self, task_id: str, *, note: str | None = None) -> HandoffAnswer:
        """Decline a task that was offered."""
        return await self._member.send(HandoffAnswer, "HANDOFF", given(action="reject", task_id=task_id, note=note))

    async def get(self, task_id: str) -> Task:
        return await self._send("get", task_id)

    async def list(self, *, assignee: str | None = None) -> list[Task]:
        """Every task, or those of one agent, oldest first."""
        tasks, cursor = [], None
        while True:
            payload = given(action="list", assignee=assignee, cursor=cursor)
            page = await self._member.send(CoordinateAnswer, "COORDINATE", payload)
            tasks += page.tasks or []
            if (cursor := page.next_cursor) is None:
                return tasks

    async def _part(self, action: TaskAction, task_id: str, **details: Any) -> Task:
        self._leases.expect_parting(self._member, task_id)
        return await self._move(action, task_id, **details)

    async def _move(self, action: TaskAction, task_id: str, **details: Any) -> Task:
        task = await self._send(action, task_id, **details)
        self._leases.follow(self._member, task)
        return task

    async def _send(self, action: TaskAction, task_id: str | None, **details: Any) -> Task:
        return (await self._member.send(_OneTask, "COORDINATE", given(action=action, task_id=task_id, **details))).task
