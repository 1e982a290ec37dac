"""Tell those who follow a field's log that it has grown.

A wake-up carries no data, and followers also poll. So losing one, or the channel, costs delay and nothing else.
"""

import asyncio
import logging
import secrets
from collections.abc import Mapping
from typing import Any

from attune_field.push.channels import Channel
from attune_field.push.feed import Feed

logger = logging.getLogger(__name__)

_RECONNECT_SECONDS = 1


class Wakeups:
    def __init__(self, feeds: Mapping[str, Feed[Any]]) -> None:
        self._feeds = feeds
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()

    def committed(self, field: str) -> None:
        self._wake(field)
        self._unsent.add(field)
        self._has_unsent.set()

    async def relay(self, channel: Channel) -> None:
        """Exchange wake-ups with the other nodes, for as long as this node runs."""
        me, lost = secrets.token_hex(8), False

        def hear(message: str) -> None:
            sender, _, field = message.partition(" ")
            if sender != me:
                self._wake(field)

        while True:
            try:
                async with channel.open(hear) as line, asyncio.TaskGroup() as both:
                    if lost:
                        logger.info("%s is back", channel.name)
                    lost = False
                    for field in self._feeds:  # For what was missed meanwhile.
                        self._wake(field)
                    both.create_task(line.listen())
                    while await self._has_unsent.wait():
                        self._has_unsent.clear()
                        while self._unsent:
                            await line.send(f"{me} {self._unsent.pop()}")
            except* Exception:
                if not lost:
                    logger.warning("%s cannot be reached; polling for other nodes' writes until it can", channel.name)
                lost = True
            await asyncio.sleep(_RECONNECT_SECONDS)

    def _wake(self, field: str) -> None:
        if feed := self._feeds.get(field):
            feed.wake()
