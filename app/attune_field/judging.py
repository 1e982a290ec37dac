"""The detector, off the event loop."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from attune_field.conflicts.detector import Clash, Detector, Pair

logger = logging.getLogger(__name__)


class Judging:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        # Two lanes, so that no RECORD waits behind the backlog.
        self._prompt = ThreadPoolExecutor(2, "judge-prompt")
        self._patient = ThreadPoolExecutor(1, "judge-patient")

    async def verdicts(self, pairs: Sequence[Pair], deadline: float | None = None) -> list[Clash | None]:
        """With a `deadline`, by the monotonic clock, the thread gives up soon after it has passed."""
        if not pairs:
            return []
        lane = self._patient if deadline is None else self._prompt
        return await asyncio.get_running_loop().run_in_executor(lane, self._judge, pairs, deadline)

    def close(self) -> None:
        for lane in (self._prompt, self._patient):
            lane.shutdown(wait=False, cancel_futures=True)

    def _judge(self, pairs: Sequence[Pair], deadline: float | None) -> list[Clash | None]:
        verdicts = []
        for pair in pairs:
            if deadline is not None and time.monotonic() > deadline:
                raise TimeoutError
            try:
                verdicts.append(self.detector.judge([pair])[0] if self.detector.suspects(pair) else None)
            except Exception as error:  # One pair must not hold up all that come after it.
                # Not the error's message, which may quote them.
                logger.warning(
                    "Could not judge %s against %s: %s", pair.later.id, pair.earlier.id, type(error).__name__
                )
                verdicts.append(None)
        return verdicts
