"""An agent's standing in a field: its envelopes, its clock, and joining again when the Field has forgotten it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar
from uuid import uuid4

from attune._link import A, Link
from attune_protocol.agents import RegisterAnswer
from attune_protocol.envelope import PROTOCOL, VERSION, Operation
from attune_protocol.errors import AgentNotRegistered, AttuneError, InvalidEnvelope

logger = logging.getLogger("attune")

T = TypeVar("T")


class Membership:
    registration: RegisterAnswer

    def __init__(self, link: Link, application: dict[str, Any], session_id: str | None) -> None:
        self.link = link
        self.session_id = session_id
        self.epoch = 0
        self.left = False
        self.rejoins = 0
        self._application = application
        self._rejoining = asyncio.Lock()

    async def join(self) -> None:
        # A Field on a new store has a lower clock, and may refuse the old one as too far ahead.
        self.epoch = 0
        self.registration = await self.post(RegisterAnswer, "REGISTER", self._application)

    async def send(self, answer: type[A], operation: Operation, payload: Mapping[str, Any]) -> A:
        return await self.as_member(lambda: self.post(answer, operation, payload))

    async def post(self, answer: type[A], operation: Operation, payload: Mapping[str, Any]) -> A:
        envelope = self.envelope(operation, payload, new_id())
        answered = await self.link.request(answer, "POST", f"/v1/{operation.lower()}", envelope)
        self.observe(answered)
        return answered

    async def as_member(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Make the attempt, and once more after registering if the Field does not know this agent."""
        rejoins = self.rejoins
        try:
            return await attempt()
        except AttuneError as error:
            if self.left or not forgotten(error):
                raise
        await self._rejoin(rejoins)
        return await attempt()

    def envelope(self, operation: Operation, payload: object, id: str) -> dict[str, Any]:
        return {
            "protocol": PROTOCOL,
            "version": VERSION,
            "id": id,
            "operation": operation,
            "agent_id": self._application["id"],
            "session_id": self.session_id,
            "epoch": self.epoch,
            "payload": payload,
        }

    def observe(self, answer: object) -> None:
        self.epoch = max(self.epoch, getattr(answer, "epoch", 0))

    async def _rejoin(self, rejoins: int) -> None:
        async with self._rejoining:
            if rejoins != self.rejoins:
                return  # A call that failed alongside this one has done it.
            logger.warning("the Field no longer knows agent %r; registering it again", self._application["id"])
            self._application["resume"] = True
            await self.join()
            self.rejoins += 1


def forgotten(error: AttuneError) -> bool:
    """Whether the Field has lost the agent. A new store can show that first by refusing the old store's epoch."""
    return isinstance(error, AgentNotRegistered) or (
        isinstance(error, InvalidEnvelope) and error.message.startswith("epoch:")
    )


def new_id() -> str:
    return f"msg-{uuid4().hex}"
