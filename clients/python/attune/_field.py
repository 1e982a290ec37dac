"""A connection to a field: agents register through it, and operators manage keys."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import httpx

from attune._address import locate
from attune._agent import Agent
from attune._connection import Connection
from attune._link import Link, given, segment
from attune._membership import Identity, Membership
from attune._memories import Memories
from attune._reader import Reader
from attune._transports import Network, Opener
from attune_protocol.administration import ConsoleLink, Health, IssuedKey, KeyInfo, KeyList
from attune_protocol.agents import AgentInfo


class Field(Reader):
    """Made by `connect` or `embedded`."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.link)
        self._connection = connection

    async def register(
        self,
        *,
        id: str,
        role: str,
        interests: Sequence[str] | None = None,
        session_id: str | None = None,
        authority: int | None = None,
        required_operations: Sequence[str] | None = None,
        resume: bool = True,
    ) -> Agent:
        """Join the field. With `resume`, an id that this key registered before is taken back."""
        application = given(id=id, role=role, interests=interests, authority=authority)
        application |= given(required_operations=required_operations, resume=resume)
        member = Membership(self._link, Identity(application, session_id), session_id)
        await member.join()
        return Agent(member, self._connection)

    def memories(self, agent_id: str | None = None, *, authority: int | None = None) -> Memories:
        """An agent's working memory, notes and patterns. Without an agent, the key's own view of them."""
        return Memories(self._link, agent_id, authority)

    async def health(self) -> Health:
        """Whether the Field's process lives."""
        return await self._link.request(Health, "GET", "/healthz")

    async def ready(self) -> Health:
        """Wait, for up to `retry_for` seconds, until the Field serves requests."""
        return await self._link.request(Health, "GET", "/readyz")

    async def console_link(self) -> str:
        """A URL that signs its first visitor in to the console, as this key. It takes authority 10."""
        return (await self._link.request(ConsoleLink, "POST", "/v1/console/link")).url

    async def create_key(
        self, *, name: str, authority: int, field: str | None = None, rate_limit: int | None = None
    ) -> IssuedKey:
        """Make a key, and its field if that is new. Its token is shown this once."""
        body = given(name=name, authority=authority, field=field, rate_limit=rate_limit)
        return await self._link.request(IssuedKey, "POST", "/v1/keys", body, repeatable=False)

    async def keys(self) -> list[KeyInfo]:
        """Every key, without its token."""
        return (await self._link.request(KeyList, "GET", "/v1/keys")).keys

    async def limit_key(self, id: str, *, rate_limit: int | None) -> KeyInfo:
        """Hold a key to so many requests a minute on each node. None lifts its limit."""
        return await self._link.request(KeyInfo, "PATCH", f"/v1/keys/{segment(id)}", {"rate_limit": rate_limit})

    async def rotate_key(self, id: str) -> IssuedKey:
        """Give a key a new token. It keeps its agents, and the old token stops working."""
        return await self._link.request(IssuedKey, "POST", f"/v1/keys/{segment(id)}/rotate", repeatable=False)

    async def revoke_key(self, id: str) -> KeyInfo:
        """Revoke a key, which ends its streams."""
        return await self._link.request(KeyInfo, "DELETE", f"/v1/keys/{segment(id)}")

    async def move_agent(self, id: str, *, key_id: str) -> AgentInfo:
        """Hand an agent to another key of its field."""
        return await self._link.request(AgentInfo, "POST", f"/v1/agents/{segment(id)}/move", {"key_id": key_id})


@asynccontextmanager
async def open_field(http: httpx.AsyncClient, opener: Opener, retry_for: float) -> AsyncIterator[Field]:
    """A field whose heartbeats and streams, and then whose HTTP client, are closed with the block."""
    connection = Connection(Link(http, retry_for), opener)
    async with http:
        try:
            yield Field(connection)
        finally:
            await connection.close()


@asynccontextmanager
async def connect(
    url: str | None = None, *, token: str | None = None, timeout: float = 30, retry_for: float = 30
) -> AsyncIterator[Field]:
    """Talk to the Field at `url`, else at `ATTUNE_URL`, else to the local one.

    `timeout` is the seconds that one try may wait, and `retry_for` how long a request that fails is tried again.
    """
    address = locate(url, token)
    http = httpx.AsyncClient(
        base_url=address.url,
        headers=address.headers,
        timeout=timeout,
        # Each SSE stream keeps a connection, so under a cap they would starve requests.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        # A proxy named in the environment has no business seeing a local key.
        trust_env=not address.loopback,
    )
    async with open_field(http, Network(address, http).open, retry_for) as field:
        yield field
