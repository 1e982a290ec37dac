"""One request of the memory routes, and whom it is for."""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from attune_field.node import Node
from attune_field.operations.access import Actor, Caller, check_id, claim
from attune_field.operations.retries import A, digest_of, once
from attune_field.store import agents
from attune_field.store.agents import Agent
from attune_field.store.reader import Reader
from attune_field.store.receipts import MessageKey
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.errors import AgentNotRegistered, Forbidden
from attune_protocol.items import PutItem
from attune_protocol.memory import Asking, Empathy, Remember, Repeatable, Stash

_ROLE = "assistant"


@dataclass(frozen=True)
class Errand:
    caller: Caller
    actor: Actor
    request: Asking

    @classmethod
    async def open(cls, caller: Caller, request: Asking) -> Self:
        key = caller.key
        if (request.authority or 0) > key.authority:
            raise Forbidden(f"authority: {request.authority} is more than the key's {key.authority}")
        if request.agent_id is None:
            agent = Agent(caller.own_id, 0, key.id, _ROLE, [], key.authority)
        else:
            agent = await _agent(caller, request.agent_id, _stores(request, key.authority))
        if request.authority is not None:
            agent = replace(agent, authority=request.authority)
        oversees = request.agent_id is None and agent.authority >= Authority.SESSION_CREATOR
        return cls(caller, Actor(agent, key_id=key.id, oversees=oversees), request)

    @property
    def node(self) -> Node:
        return self.caller.node

    @property
    def db(self) -> Reader:
        return self.caller.db

    async def write(self, answer: type[A], work: Callable[[Transaction], Awaitable[A]]) -> A:
        request = self.request
        if not (isinstance(request, Repeatable) and request.request_id):
            return await self.node.store.write(self.db.field, work)
        key = MessageKey(self.actor.id, request.request_id)
        digest = digest_of(type(request).__name__, request.model_dump(mode="json"))
        return await self.node.store.write(self.db.field, lambda tx: once(tx, key, digest, answer, work), key)


def hash_of(key: str) -> str:
    """Keys are found by this, so that the one that is shown can be masked, scrubbed or encrypted."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def _stores(request: Asking, key_authority: int) -> bool:
    authority = key_authority if request.authority is None else request.authority
    if isinstance(request, Empathy):
        return request.level is not None and authority >= Authority.OBSERVER
    return isinstance(request, Stash | Remember | PutItem) and authority >= Authority.STANDARD


async def _agent(caller: Caller, agent_id: str, stores: bool) -> Agent:
    with suppress(AgentNotRegistered):
        return (await claim(caller.lately, caller, agent_id, None)).agent
    check_id(agent_id)
    authority = min(caller.key.authority, Authority.SENIOR.value)
    new = Agent(agent_id, 0, caller.key.id, _ROLE, [], authority, "offline", registered=False)
    return await caller.node.store.write(caller.key.field, partial(_reserve, caller, new)) if stores else new


async def _reserve(caller: Caller, new: Agent, tx: Transaction) -> Agent:
    """The id becomes the key's. The agent can still REGISTER, and until then takes no part in the field's work."""
    if await agents.get(tx, new.id) is None:
        reserved = tx.log("agent.reserved", agent_id=new.id, key_id=new.key_id, authority=new.authority)
        await agents.save(tx, replace(new, position=reserved.position))
    return (await claim(tx, caller, new.id, None)).agent
