"""What one MCP session holds: whom it acts as, and its context."""

import asyncio
import hashlib
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from attune import Agent, Field, Memories
from attune_protocol.errors import BadRequest, Forbidden
from attune_protocol.memory import StashAnswer, WorkingValue

_DEFAULT_ROLE = "assistant"
_DAY = 24 * 3600
# A client may vanish without ending its session, so what it leaves has to expire.
_CONTEXT_SECONDS = 7 * _DAY
_SEAT_SECONDS = 90 * _DAY


class Seat(BaseModel):
    """The agent that a session acts as."""

    agent_id: str
    session_id: str | None = None
    """A session of the Field, not of MCP."""
    role: str | None = None
    """Set once `akashik_register` has been called."""


class Session:
    """Its state is in the key's own working memory, so that it outlasts a restart and any node can serve it.

    An `id` of None stands for requests that belong to no session, and so can hold nothing.
    """

    def __init__(self, field: Field, id: str | None, agent_id: str) -> None:
        self._field = field
        self._own = field.memories()
        self._scope = id and f"mcp:{hashlib.sha256(id.encode()).hexdigest()[:32]}"
        self._seat = Seat(agent_id=agent_id)
        self._joined: tuple[Seat, Agent] | None = None
        self._joining = asyncio.Lock()

    async def seat(self) -> Seat:
        if self._scope:
            with suppress(Forbidden):
                if (kept := await self._own.retrieve("seat", scope=f"{self._scope}:seat")).found:
                    return Seat.model_validate(kept.value)
        return self._seat

    async def memories(self) -> Memories:
        return self._field.memories((await self.seat()).agent_id)

    async def agent(self) -> Agent:
        """It is registered at first need. One that exists keeps its role, interests and authority."""
        async with self._joining:
            seat = await self.seat()
            if self._joined is None or self._joined[0] != seat:
                known = next((each for each in await self._field.agents() if each.id == seat.agent_id), None)
                terms = known.model_dump(include={"role", "interests", "authority"}) if known else {}
                terms.setdefault("role", seat.role or _DEFAULT_ROLE)
                self._joined = seat, await self._field.register(id=seat.agent_id, session_id=seat.session_id, **terms)
            return self._joined[1]

    async def register(
        self, id: str | None, role: str, interests: list[str] | None, session_id: str | None, authority: int | None
    ) -> Agent:
        """Later calls act as this agent. Without an `id` it is the present one."""
        async with self._joining:
            seat = Seat(agent_id=id or (await self.seat()).agent_id, session_id=session_id, role=role)
            if not self._scope and (session_id or seat.agent_id != self._seat.agent_id):
                raise _no_session("remember another agent or a session_id")
            agent = await self._field.register(
                id=seat.agent_id, role=role, interests=interests, session_id=session_id, authority=authority
            )
            if self._scope:
                # A key that may not write still registers. Then only this process knows.
                with suppress(Forbidden):
                    scope = f"{self._scope}:seat"
                    await self._own.stash("seat", seat.model_dump(), ttl_seconds=_SEAT_SECONDS, scope=scope)
                self._seat = seat
            self._joined = self._seat, agent
            return agent

    async def set(self, key: str, value: Any) -> StashAnswer:
        if not self._scope:
            raise _no_session("keep a context")
        return await self._own.stash(key, value, ttl_seconds=_CONTEXT_SECONDS, scope=self._scope)

    async def get(self, key: str) -> WorkingValue:
        return await self._own.retrieve(key, scope=self._scope) if self._scope else WorkingValue(found=False)

    async def drop(self, key: str) -> int:
        return await self._own.discard(key, scope=self._scope) if self._scope else 0

    async def end(self) -> None:
        if self._scope:
            with suppress(Forbidden):  # Such a key has stored nothing.
                await self._own.discard(scope=self._scope)
                await self._own.discard(scope=f"{self._scope}:seat")


def default_agent(key_id: str) -> str:
    """Whom the tools act as when nobody has said. It is the same over both transports, and outlasts a rotation."""
    return f"mcp-{key_id}"


def _no_session(deed: str) -> BadRequest:
    return BadRequest(
        f"this request belongs to no MCP session, so the Field cannot {deed}",
        "Connect with 'initialize', or name a session in the URL: /mcp?mcp_session=NAME.",
    )
