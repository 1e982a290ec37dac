"""Start a node, keep its background work going, and stop it."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from filelock import FileLock

from attune_field.models.choice import chosen_embedder
from attune_field.models.embedder import Embedder
from attune_field.models.embedding import Embedding
from attune_field.node import Node
from attune_field.operations.enrich import enrich
from attune_field.operations.keys import install_operator
from attune_field.push.wakeups import Wakeups, redis_client
from attune_field.ranking.choice import chosen_ranker
from attune_field.security.tokens import new_token
from attune_field.settings import Settings, StartupError
from attune_field.store import keys, receipts
from attune_field.store.database import Database
from attune_field.store.migrate import migrate
from attune_field.store.store import Store
from attune_field.store.transaction import Transaction
from attune_protocol.errors import AttuneError
from attune_protocol.local import KEY_FILE

logger = logging.getLogger(__name__)

T = TypeVar("T")
LoadEmbedder = Callable[[Settings], Embedder]

_SWEEP_SECONDS = 3600
_RELOAD_SECONDS = 60


@asynccontextmanager
async def running(settings: Settings, load_embedder: LoadEmbedder = chosen_embedder) -> AsyncIterator[Node]:
    """Yields once the store is open. The models load behind that, and then `node.ready` is set."""
    async with AsyncExitStack() as stack:
        ranker = chosen_ranker(settings)
        operator_token, wakeups = _prepare_data_dir(settings), Wakeups()
        store = Store(Database.of(settings), wakeups.committed)
        stack.push_async_callback(store.close)
        await migrate(store.database)
        await install_operator(store)
        node = Node(settings, store, wakeups, ranker, operator_token)

        work = [_keep_embedding(node, load_embedder), _repeat(lambda: _sweep(store), _SWEEP_SECONDS)]
        for each in work:
            stack.push_async_callback(_cancel, asyncio.create_task(each))
        if settings.redis_url:
            redis = redis_client(settings.redis_url)
            stack.push_async_callback(redis.aclose)
            stack.push_async_callback(_cancel, asyncio.create_task(wakeups.relay(redis)))
        yield node


def _prepare_data_dir(settings: Settings) -> str:
    """Returns the operator's token, which is made at the first start unless it is set."""
    path = settings.data_dir / KEY_FILE
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if settings.operator_token:
            return settings.operator_token.strip()
        with FileLock(settings.data_dir / "start.lock"):
            path.touch(mode=0o600)
            if not path.read_text().strip():
                path.write_text(new_token() + "\n")
            return path.read_text().strip()
    except OSError as error:
        raise StartupError(f"cannot use the data directory {settings.data_dir}: {error.strerror}") from error


async def _keep_embedding(node: Node, load_embedder: LoadEmbedder) -> None:
    embedding = await _load(node, load_embedder)

    async def enrich_all() -> None:
        for field in await node.store.fields():
            await enrich(node.store, embedding, field)

    try:
        await _repeat(enrich_all, node.settings.retry_seconds)
    finally:
        embedding.close()


async def _load(node: Node, load_embedder: LoadEmbedder) -> Embedding:
    source, wait = node.settings.embedder, node.settings.retry_seconds
    while True:
        try:
            embedding = await _in_daemon_thread(lambda: Embedding(load_embedder(node.settings)))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            if not node.degraded:
                logger.warning("Ranking by keyword alone until the embedder %s can be loaded: %s", source, cause)
            node.degraded = "The embedder could not be loaded, so units are ranked by keyword alone. See the log."
            node.ready.set()
            await asyncio.sleep(wait)
            wait = min(2 * wait, _RELOAD_SECONDS)
        else:
            logger.info("Ranking by meaning and keyword, with %s", source)
            node.use(embedding)
            node.ready.set()
            return embedding


def _in_daemon_thread(function: Callable[[], T]) -> Awaitable[T]:
    """An executor's thread would keep the process from ending in the middle of a download."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


async def _sweep(store: Store) -> None:
    async def work(tx: Transaction) -> None:
        await receipts.sweep(tx, time.time())
        await keys.sweep_tickets(tx, time.time())

    for field in await store.fields():
        await store.write(field, work)


async def _repeat(job: Callable[[], Coroutine[Any, Any, None]], seconds: float) -> None:
    while True:
        try:
            await job()
        except AttuneError as error:
            logger.warning("Background work will be tried again: %s", error.message)
        except Exception:
            logger.exception("Background work failed, and will be tried again")
        await asyncio.sleep(seconds)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
