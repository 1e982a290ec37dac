"""Whether requests are being served, so that background work can keep out of their way."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.1
_PATIENCE = 9
"""Under steady load, background work gets one part of the time to so many for requests."""


class Traffic:
    def __init__(self) -> None:
        self._serving = 0
        self._last = 0.0

    @contextmanager
    def request(self) -> Iterator[None]:
        self._serving += 1
        try:
            yield
        finally:
            self._serving -= 1
            self._last = time.monotonic()

    @property
    def is_busy(self) -> bool:
        return self._serving > 1

    async def lull(self, worked: float) -> None:
        """Wait for one, after `worked` seconds of background work, but not for ever."""
        deadline = time.monotonic() + _PATIENCE * worked
        await asyncio.sleep(0)
        while self._serving or time.monotonic() < self._last + _QUIET_SECONDS:
            if time.monotonic() >= deadline:
                return
            await asyncio.sleep(_QUIET_SECONDS)
