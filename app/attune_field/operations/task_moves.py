"""How a task changes state or hands, and what follows for its lease, its offer and its agents."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from attune_field.node import Node
from attune_field.store import agents, tasks
from attune_field.store.agents import Agent
from attune_field.store.sessions import Session
from attune_field.store.tasks import StoredTask
from attune_field.store.transaction import Transaction
from attune_protocol.agents import AgentStatus
from attune_protocol.tasks import HELD, Task, TaskState

_STATUSES: dict[TaskState, AgentStatus] = {"in_progress": "working", "blocked": "waiting", "assigned": "idle"}


def renew(task: Task, seconds: float) -> None:
    task.lease_seconds, task.lease_expires_at = seconds, datetime.now(UTC) + timedelta(seconds=seconds)


async def move(
    tx: Transaction,
    by: str | None,
    stored: StoredTask,
    state: TaskState,
    assignee: str | None,
    lease: float | None = None,
) -> None:
    """Changes `stored.task`. `by` is None when a lease has run out."""
    task, former = stored.task, stored.task.assignee
    task.state, task.assignee = state, assignee
    if assignee != former or state not in HELD:
        task.lease_seconds = task.lease_expires_at = None
        if task.handoff and task.handoff.status == "offered":
            task.handoff = None
    if lease:
        renew(task, lease)
    await tasks.save(tx, stored)
    log(tx, "task.state_changed", by, stored, former)
    if assignee and assignee != former:
        log(tx, "task.assigned", by, stored, former)
    if state == "completed":
        log(tx, "task.completed", by, stored, *await _waiting_for(tx, stored))
    for agent_id in {former, assignee} - {None}:
        await refresh(tx, agent_id or "", stored)


def log(tx: Transaction, kind: str, by: str | None, stored: StoredTask, *others: str | None, **facts: Any) -> None:
    """It is addressed to the task's holder, its creator and `others`."""
    task = stored.task
    concerns = sorted({each for each in (task.assignee, task.created_by, *others) if each})
    facts |= {"state": task.state, "assignee": task.assignee, "concerns": concerns}
    tx.log(kind, agent_id=by, session_id=stored.session_id, task_id=task.id, **facts)


async def refresh(tx: Transaction, agent_id: str, moved: StoredTask | None = None) -> Agent | None:
    """An agent's status follows from the tasks that it holds. One that has failed stays so until it takes one up."""
    agent, held = await agents.get(tx, agent_id), await tasks.held_by(tx, agent_id)
    if agent is None or not agent.registered:
        return None
    current = min(held, key=lambda each: (list(_STATUSES).index(each.task.state), each != moved), default=None)
    status = _STATUSES[current.task.state] if current else "idle"
    if agent.status == "failed" and not any(each.task.lease_seconds for each in held):
        status = "failed"
    task_id, session_id = (current.task.id, current.session_id) if current else (None, None)
    agent = replace(agent, status=status, current_task_id=task_id, current_session_id=session_id)
    await agents.save(tx, agent)
    return agent


async def release_all(tx: Transaction, agent_id: str, by: str, session_id: str | None = None) -> int:
    """Without a session, in all of them."""
    held = [each for each in await tasks.held_by(tx, agent_id) if session_id in (None, each.session_id)]
    for stored in held:
        await move(tx, by, stored, "pending", None)
    return len(held)


async def follow_session(tx: Transaction, by: str, session: Session) -> None:
    """Leases stand still while it is paused, and its end cancels what is unfinished."""
    for stored in await tasks.in_states(tx, session.id, ("pending", *HELD)):
        if session.status == "ended":
            await move(tx, by, stored, "cancelled", stored.task.assignee)
        elif seconds := stored.task.lease_seconds:
            renew(stored.task, seconds)
            if session.status == "paused":
                stored.task.lease_expires_at = None
            await tasks.save(tx, stored)


async def expire_leases(node: Node) -> None:
    async def work(tx: Transaction) -> None:
        for stored in await tasks.overdue(tx, time.time()):
            # Nobody could send a heartbeat while the Field was down.
            if stored.task.assignee and time.monotonic() - node.ready_since > (stored.task.lease_seconds or 0):
                await _expire(tx, stored, stored.task.assignee)

    for field in await tasks.fields_overdue(node.store.database, time.time()):
        await node.store.write(field, work)


async def _expire(tx: Transaction, stored: StoredTask, agent_id: str) -> None:
    tx.tick()
    await move(tx, None, stored, "pending", None)
    if agent := await agents.get(tx, agent_id):
        await agents.save(tx, replace(agent, status="failed"))
    tx.log("agent.failed", agent_id=agent_id, session_id=stored.session_id, task_id=stored.task.id)


async def _waiting_for(tx: Transaction, stored: StoredTask) -> list[str | None]:
    assigned = await tasks.in_states(tx, stored.session_id, ("assigned",))
    return [each.task.assignee for each in assigned if stored.task.id in each.task.depends_on]
