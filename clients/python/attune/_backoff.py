"""How long to wait before trying again."""

import asyncio
import logging
import random
import time

from attune._errors import Unreachable
from attune_protocol.errors import TryLater

logger = logging.getLogger("attune")

_FIRST_DELAY = 0.05
_LONGEST_DELAY = 2.0


class Backoff:
    """The waits of one outage, which begins at its first failure and may last `patience` seconds."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._deadline: float | None = None
        self._delay = _FIRST_DELAY

    async def wait(self, error: TryLater) -> bool:
        """Sleep until the next try is due. False, at once, if there is no time for one."""
        first = self._deadline is None
        if self._deadline is None:
            self._deadline = time.monotonic() + self._patience
        delay = self._next_delay(error)
        if time.monotonic() + delay > self._deadline:
            return False
        if first:
            logger.warning("%s; trying again", error.message)
        await asyncio.sleep(delay)
        return True

    def _next_delay(self, error: TryLater) -> float:
        # Jitter keeps the clients of a restarted Field from coming back all at once.
        delay = self._delay * random.uniform(0.5, 1)
        self._delay = min(self._delay * 2, _LONGEST_DELAY)
        return delay if isinstance(error, Unreachable) else max(delay, error.retry_after)
