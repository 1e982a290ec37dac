"""The state of the field, given as soon as it differs from what the console has."""

import asyncio
from contextlib import suppress

from attune_field.operations.access import OPERATOR, Caller
from attune_field.operations.oversight.inbox import waiting_in
from attune_field.store import agents, log, sessions
from attune_protocol.agents import AgentInfo
from attune_protocol.wire import Answer, Name, Payload

_PATIENCE_SECONDS = 20
"""Less than a proxy waits for an answer."""
_LOOKS_A_SECOND = 4
_AGENTS = 1000


class Since(Payload):
    head: Name | None = None


class Pulse(Answer):
    head: str
    field: str
    epoch: int
    conflicts: int
    agents: list[AgentInfo]
    authors: list[str]
    sessions: list[str]
    manages_keys: bool
    rate_limit: int | None
    degraded: str | None


async def pulse(caller: Caller, since: Since) -> Pulse:
    node, db, head = caller.node, caller.db, caller.head
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while head.hash == since.head and not node.stopping.is_set():
                await asyncio.sleep(1 / _LOOKS_A_SECOND)
                head = await asyncio.shield(log.head(db))  # A cancelled query costs its connection.
    joined, statuses = await agents.page(db, 0, _AGENTS), await sessions.statuses(db)
    index = await node.index(db.field, head)
    return Pulse(
        head=head.hash,
        field=db.field,
        epoch=index.mark.epoch,
        conflicts=len(waiting_in(index, statuses)),
        agents=[each.info() for each in joined if each.id != caller.own_id],
        authors=sorted({author for space in index.spaces.values() for author in space.authors}),
        sessions=sorted(statuses),
        manages_keys=caller.key.id == OPERATOR,
        rate_limit=caller.key.rate_limit,
        degraded=node.degraded,
    )
