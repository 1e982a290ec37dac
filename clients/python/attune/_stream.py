"""A subscription's notifications, in order, across any number of connections."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Self

from attune._backoff import Backoff
from attune._errors import Unreachable
from attune._transports import Frames
from attune_protocol.errors import TryLater
from attune_protocol.subscriptions import Notification, Progress


class Stream:
    """Iterate over it for notifications. It reconnects until it is closed, or the Field refuses it."""

    id: str
    """The subscription's id."""
    cursor: str | None
    """How far the reader has got. Subscribe with this and `id` to go on from here."""

    def __init__(
        self,
        id: str,
        cursor: str | None,
        connect: Callable[[str | None], Frames],
        unsubscribe: Callable[[str], Awaitable[None]],
        reading: set["Stream"],
    ) -> None:
        self.id = id
        self.cursor = cursor
        self._connect = connect
        self._unsubscribe = unsubscribe
        self._reading = reading
        self._closed = False
        # A task of its own holds the connection, so a reader that is cancelled loses nothing. None means closed.
        self._follower: asyncio.Task[None] | None = None
        self._inbox: asyncio.Queue[Notification | Progress | Exception | None] = asyncio.Queue(maxsize=1)

    async def receive(self, timeout: float | None = None) -> Notification | None:
        """The next notification, or None once the stream is closed. After a `TimeoutError` it can be read again."""
        async with asyncio.timeout(timeout):
            while not self._closed:
                self._start()
                match await self._inbox.get():
                    case Notification() as notification:
                        self.cursor = notification.cursor
                        return notification
                    case Progress() as progress:
                        self.cursor = progress.cursor
                    case Exception() as error:
                        self._end()
                        raise error
        return None

    async def close(self) -> None:
        """Stop reading. The subscription stays on the Field."""
        self._end()
        if self._follower:
            self._follower.cancel()
            await asyncio.wait([self._follower])

    async def unsubscribe(self) -> None:
        """Stop reading, and remove the subscription."""
        await self.close()
        await self._unsubscribe(self.id)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Notification:
        if notification := await self.receive():
            return notification
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _start(self) -> None:
        if self._follower is None:
            self._follower = asyncio.create_task(self._follow())
            self._reading.add(self)

    def _end(self) -> None:
        self._closed = True
        self._reading.discard(self)
        if self._inbox.empty():
            self._inbox.put_nowait(None)

    async def _follow(self) -> None:
        cursor = self.cursor  # Runs ahead of the reader's by what is in the inbox.
        backoff = Backoff(math.inf)
        while True:
            try:
                async with aclosing(self._connect(cursor)) as frames:
                    async for frame in frames:
                        await self._inbox.put(frame)
                        cursor, backoff = frame.cursor, Backoff(math.inf)
                raise Unreachable("the Field ended the stream")
            except TryLater as error:
                await backoff.wait(error)
            except Exception as error:
                await self._inbox.put(error)
                return
