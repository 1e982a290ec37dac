"""SESSION, as `agent.sessions`."""

from collections.abc import Mapping, Sequence

from attune._link import given
from attune._membership import Membership
from attune_protocol.sessions import SessionAction, SessionAnswer, SessionInfo
from attune_protocol.units import UnitType


class Sessions:
    """Where `id` is left out, it is the session that the agent acts in. To act in another, see `Agent.in_session`."""

    def __init__(self, member: Membership) -> None:
        self._member = member

    async def create(
        self,
        id: str | None = None,
        *,
        goal: str | None = None,
        open: bool | None = None,
        role_visibility: Mapping[str, Sequence[UnitType]] | None = None,
        inherit: bool | None = None,
    ) -> SessionInfo:
        """Make a session, with this agent as its first member. Without `id` the Field makes one up."""
        payload = given(action="create", id=id, goal=goal, open=open, role_visibility=role_visibility, inherit=inherit)
        # From outside all sessions, or the Field would take the agent's own for the id.
        return (await self._member.within(None).send(SessionAnswer, "SESSION", payload)).session

    async def join(self, id: str | None = None) -> SessionInfo:
        """Become a member of an open session."""
        return await self._send("join", id)

    async def admit(self, id: str | None = None, *, agent_id: str) -> SessionInfo:
        """As its creator, make another agent a member."""
        return await self._send("admit", id, agent_id)

    async def leave(self, id: str | None = None) -> SessionInfo:
        return await self._send("leave", id)

    async def pause(self, id: str | None = None) -> SessionInfo:
        """Have a session refuse writes until it is resumed. Heartbeats still pass."""
        return await self._send("pause", id)

    async def resume(self, id: str | None = None) -> SessionInfo:
        return await self._send("resume", id)

    async def end(self, id: str | None = None) -> SessionInfo:
        """Have a session refuse writes for good."""
        return await self._send("end", id)

    async def get(self, id: str | None = None) -> SessionInfo:
        return await self._send("get", id)

    async def _send(self, action: SessionAction, id: str | None, agent_id: str | None = None) -> SessionInfo:
        payload = given(action=action, id=id, agent_id=agent_id)
        return (await self._member.send(SessionAnswer, "SESSION", payload)).session
