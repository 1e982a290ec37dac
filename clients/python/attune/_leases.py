"""Heartbeats, sent in the background for the tasks that a connection's agents hold."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from attune._membership import Membership
from attune_protocol.errors import AttuneError, InternalError, TryLater
from attune_protocol.tasks import HELD, CoordinateAnswer, Task

logger = logging.getLogger("attune")

# One heartbeat can then be lost, and the next still comes in time.
_BEATS_PER_LEASE = 3
_LEAST_PATIENCE = 1.0


class _Key(NamedTuple):
    agent_id: str
    session_id: str | None
    task_id: str


@dataclass
class _Lease:
    interval: float
    over: asyncio.Event = field(default_factory=asyncio.Event)
    parting: bool = False
    """The agent is ending the task or has offered it, so a refused heartbeat is no news."""

    async def lasts_until(self, moment: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.over.wait(), max(moment - time.monotonic(), 0))
        return not self.over.is_set()


class Leases:
    """Each task is renewed by name: renewing all would also keep those that a dead process left behind."""

    def __init__(self) -> None:
        self._held: dict[_Key, _Lease] = {}
        self._beating: set[asyncio.Task[None]] = set()

    def follow(self, member: Membership, task: Task) -> None:
        """Renew the task from now on if this answer says that the agent has a lease on it, and else stop."""
        key = _Key(member.agent_id, member.session_id, task.id)
        self._drop(key)
        if task.assignee == member.agent_id and task.state in HELD and task.lease_seconds:
            lease = self._held[key] = _Lease(task.lease_seconds / _BEATS_PER_LEASE)
            beating = asyncio.create_task(self._keep(member, key, lease))
            self._beating.add(beating)
            beating.add_done_callback(self._beating.discard)

    def expect_parting(self, member: Membership, task_id: str) -> None:
        if lease := self._held.get(_Key(member.agent_id, member.session_id, task_id)):
            lease.parting = True

    def drop_all_of(self, agent_id: str) -> None:
        for key in [key for key in self._held if key.agent_id == agent_id]:
            self._drop(key)

    async def close(self) -> None:
        for key in list(self._held):
            self._drop(key)
        if self._beating:
            # An embedded Field would be cancelled in the middle of a write, so those under way get time to end.
            await asyncio.wait(self._beating, timeout=_LEAST_PATIENCE)
        for beating in self._beating:
            beating.cancel()
        await asyncio.gather(*self._beating, return_exceptions=True)

    def _drop(self, key: _Key) -> None:
        if lease := self._held.pop(key, None):
            lease.over.set()

    async def _keep(self, member: Membership, key: _Key, lease: _Lease) -> None:
        sent = time.monotonic()
        while await lease.lasts_until(sent + lease.interval):
            sent = time.monotonic()
            if (refusal := await _beat(member, key.task_id, lease.interval)) and not lease.over.is_set():
                if not lease.parting:
                    logger.warning("agent %r no longer holds task %r: %s", key.agent_id, key.task_id, refusal.message)
                self._drop(key)


async def _beat(member: Membership, task_id: str, interval: float) -> AttuneError | None:
    """The refusal, if the task is lost. An outage is none, and a try that hangs must not use the lease up."""
    try:
        with suppress(TimeoutError, TryLater, InternalError):
            async with asyncio.timeout(max(interval, _LEAST_PATIENCE)):
                # Not `send`: an agent that was removed must not come back behind its program's back.
                await member.post(CoordinateAnswer, "COORDINATE", {"action": "heartbeat", "task_id": task_id})
    except AttuneError as refusal:
        return refusal
    return None
