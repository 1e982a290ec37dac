"""An agent's standing in a field: its envelopes, its clock, and joining again when the Field has forgotten it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar
from uuid import uuid4

from attune._link import A, Link
from attune_protocol.agents import RegisterAnswer
from attune_protocol.envelope import PROTOCOL, VERSION, Operation
from attune_protocol.errors import AgentNotRegistered, AttuneError, InvalidEnvelope

logger = logging.getLogger("attune")

T = TypeVar("T")


class Identity:
    """What is the same for an agent in every session that it acts in."""

    registration: RegisterAnswer

    def __init__(self, application: dict[str, Any], session_id: str | None) -> None:
        self.application = application
        self.session_id = session_id
        self.epoch = 0
        self.left = False
        self.rejoins = 0
        self.rejoining = asyncio.Lock()
        self.rejoins_attuned: dict[str | None, int] = {}
        """For each session, `rejoins` at its last ATTUNE."""


@dataclass(frozen=True)
class Membership:
    """An agent, acting in one session."""

    link: Link
    identity: Identity
    session_id: str | None

    @property
    def agent_id(self) -> str:
        return str(self.identity.application["id"])

    def within(self, session_id: str | None) -> Self:
        return replace(self, session_id=session_id)

    async def join(self) -> None:
        identity = self.identity
        # A Field on a new store has a lower clock, and may refuse the old one as too far ahead.
        identity.epoch = 0
        # In no other session than the first: REGISTER would bring a closed one that is gone back as an open one.
        home = self.within(identity.session_id)
        identity.registration = await home.post(RegisterAnswer, "REGISTER", identity.application)

    async def send(self, answer: type[A], operation: Operation, payload: Mapping[str, Any]) -> A:
        return await self.as_member(lambda: self.post(answer, operation, payload))

    async def post(self, answer: type[A], operation: Operation, payload: Mapping[str, Any]) -> A:
        envelope = self.envelope(operation, payload, new_id())
        answered = await self.link.request(answer, "POST", f"/v1/{operation.lower()}", envelope)
        self.observe(answered)
        return answered

    async def as_member(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Make the attempt, and once more after registering if the Field does not know this agent."""
        rejoins = self.identity.rejoins
        try:
            return await attempt()
        except AttuneError as error:
            if self.identity.left or not forgotten(error):
                raise
        await self._rejoin(rejoins)
        return await attempt()

    def envelope(self, operation: Operation, payload: object, id: str) -> dict[str, Any]:
        return {
            "protocol": PROTOCOL,
            "version": VERSION,
            "id": id,
            "operation": operation,
            "agent_id": self.agent_id,
            "session_id": self.session_id,
            "epoch": self.identity.epoch,
            "payload": payload,
        }

    def observe(self, answer: object) -> None:
        self.identity.epoch = max(self.identity.epoch, getattr(answer, "epoch", 0))

    async def _rejoin(self, rejoins: int) -> None:
        async with self.identity.rejoining:
            if rejoins != self.identity.rejoins:
                return  # A call that failed alongside this one has done it.
            logger.warning("the Field no longer knows agent %r; registering it again", self.agent_id)
            self.identity.application["resume"] = True
            await self.join()
            self.identity.rejoins += 1


def forgotten(error: AttuneError) -> bool:
    """Whether the Field has lost the agent. A new store can show that first by refusing the old store's epoch."""
    return isinstance(error, AgentNotRegistered) or (
        isinstance(error, InvalidEnvelope) and error.message.startswith("epoch:")
    )


def new_id() -> str:
    return f"msg-{uuid4().hex}"
