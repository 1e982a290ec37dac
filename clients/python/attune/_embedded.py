"""A Field inside this process. This is the SDK's only road to the server's code."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx

from attune._field import Field, open_field
from attune._transports import Frames, Subscribed, Transport


@asynccontextmanager
async def embedded(
    path: Path | str | None = None, *, redis_url: str | None = None, retry_for: float = 30
) -> AsyncIterator[Field]:
    """Run a Field in this process, with no port. It keeps its data in the folder `path`, or else in a scratch one."""
    try:
        from attune_field.embedded import open_embedded
    except ModuleNotFoundError as error:
        if error.name != "attune_field":
            raise
        message = "attune.embedded() needs the server: install attune-field in place of attune-field-client"
        raise ModuleNotFoundError(message, name=error.name) from None

    async with open_embedded(path, redis_url) as server:

        def open_stream(subscription: Subscribed, _: Transport, cursor: str | None) -> Frames:
            return server.stream(server.token, subscription.subscription_id, cursor)

        http = httpx.AsyncClient(
            transport=httpx.ASGITransport(server.app, raise_app_exceptions=False),
            base_url="http://localhost",
            headers={"Authorization": f"Bearer {server.token}"},
        )
        async with open_field(http, open_stream, retry_for) as field:
            yield field
