"""Start a node, keep its background work going, and stop it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from filelock import FileLock

from attune_field.chores import attempt, chores, remember_servings
from attune_field.index.residence import Residence
from attune_field.judging import Judging
from attune_field.loading import LoadEmbedder, chosen_detector, load_models
from attune_field.models.choice import chosen_embedder
from attune_field.models.names import load_names
from attune_field.node import Node
from attune_field.operations.keys import install_operator
from attune_field.operations.master_key import unlock
from attune_field.push.channels import PostgresChannel, RedisChannel, redis_client
from attune_field.ranking.choice import chosen_ranker
from attune_field.security.tokens import new_token
from attune_field.settings import Settings, StartupError
from attune_field.store.migrate import migrate
from attune_field.store.mirror import Mirror
from attune_field.store.store import Store
from attune_protocol.local import KEY_FILE

_CLOSING_SECONDS = 2
_REDIS_SECONDS = 1
"""How long a request waits for Redis before it goes on without."""


@asynccontextmanager
async def running(settings: Settings, load_embedder: LoadEmbedder = chosen_embedder) -> AsyncIterator[Node]:
    """Yields once the store is open. The models load behind that, and then `node.ready` is set."""

    def start(work: Coroutine[Any, Any, None]) -> None:
        stack.push_async_callback(_cancel, asyncio.create_task(work))

    async with AsyncExitStack() as stack:
        ranker, detector = chosen_ranker(settings), chosen_detector(settings, None)
        operator_token = _prepare_data_dir(settings)
        store = Store(settings)
        stack.push_async_callback(store.close)
        await migrate(store.database)
        await unlock(store, settings)
        await install_operator(store)
        residence = Residence(store, int(settings.memory_limit_mb * 2**20))
        node = Node(settings, store, residence, ranker, Judging(detector), operator_token)
        if settings.pii_names:
            node.names = await asyncio.to_thread(load_names, settings.pii_names)
        if settings.redis_url:
            listener, asker = redis_client(settings.redis_url), redis_client(settings.redis_url, _REDIS_SECONDS)
            for client in (listener, asker):
                stack.push_async_callback(client.aclose)
            start(node.wakeups.relay(RedisChannel(listener)))
            node.mirror = Mirror(asker)
        elif settings.database_url:
            start(node.wakeups.relay(PostgresChannel(store.database)))

        store.on_commit.append(node.committed)
        stack.push_async_callback(_wind_down, node)

        for each in (load_models(node, load_embedder), *chores(node)):
            start(each)
        yield node


def _prepare_data_dir(settings: Settings) -> str:
    """Returns the operator's token, which is made at the first start unless it is set."""
    path = settings.data_dir / KEY_FILE
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if settings.operator_token:
            return settings.operator_token.strip()
        with FileLock(settings.start_lock):
            path.touch(mode=0o600)
            if not path.read_text().strip():
                path.write_text(new_token() + "\n")
            return path.read_text().strip()
    except OSError as error:
        raise StartupError(f"cannot use the data directory {settings.data_dir}: {error.strerror}") from error


async def _wind_down(node: Node) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(attempt(node, remember_servings), _CLOSING_SECONDS)
    node.judging.close()
    if node.embedding:
        node.embedding.close()


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
