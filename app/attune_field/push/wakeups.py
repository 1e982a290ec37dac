"""Tell those who follow a field's log that it has grown.

A wake-up carries no data, and followers also poll. So losing one, or losing Redis, costs delay and nothing else.
"""

import asyncio
import logging
import secrets

from redis.asyncio import Redis
from redis.exceptions import RedisError

from attune_field.settings import StartupError

logger = logging.getLogger(__name__)

_CHANNEL = "attune:wake"
_RECONNECT_SECONDS = 1
_QUIET_SECONDS = 5


class Wakeups:
    def __init__(self) -> None:
        self._signals: dict[str, asyncio.Event] = {}
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()

    def watch(self, field: str) -> asyncio.Event:
        """Set at the field's next commit. Take it before reading the log, so that none slips between."""
        return self._signals.setdefault(field, asyncio.Event())

    def committed(self, field: str) -> None:
        self._wake(field)
        self._unsent.add(field)
        self._has_unsent.set()

    async def relay(self, redis: Redis) -> None:
        """Exchange wake-ups with the other nodes, for as long as this node runs."""
        me, lost = secrets.token_hex(8), False
        while True:
            try:
                await redis.ping()
                if lost:
                    logger.info("Redis is back")
                lost = False
                async with asyncio.TaskGroup() as both:
                    both.create_task(self._send(redis, me))
                    both.create_task(self._receive(redis, me))
            except* (RedisError, OSError):
                if not lost:
                    logger.warning("Redis cannot be reached; polling for other nodes' writes until it can")
                lost = True
            await asyncio.sleep(_RECONNECT_SECONDS)

    def _wake(self, field: str) -> None:
        if signal := self._signals.pop(field, None):
            signal.set()

    async def _send(self, redis: Redis, me: str) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            while self._unsent:
                await redis.publish(_CHANNEL, f"{me} {self._unsent.pop()}")

    async def _receive(self, redis: Redis, me: str) -> None:
        async with redis.pubsub(ignore_subscribe_messages=True) as listener:
            await listener.subscribe(_CHANNEL)
            while True:
                if message := await listener.get_message(timeout=_QUIET_SECONDS):
                    sender, _, field = message["data"].partition(" ")
                    if sender != me:
                        self._wake(field)


def redis_client(url: str, timeout: float | None = None) -> Redis:
    try:
        client: Redis = Redis.from_url(
            url,
            decode_responses=True,
            socket_connect_timeout=timeout or _QUIET_SECONDS,
            socket_timeout=timeout,
            health_check_interval=_QUIET_SECONDS,
        )
    except ValueError as error:
        raise StartupError("the Redis URL must look like redis://HOST:PORT, rediss://… or unix://…") from error
    return client
