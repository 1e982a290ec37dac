"""The detector, off the event loop."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import TypeVar

from attune_field.conflicts.detector import Clash, Detector, Pair

logger = logging.getLogger(__name__)


T = TypeVar("T")

_MOST_PROMPTLY = 2
PATIENT_THREADS = 2


class Crowded(Exception):
    """A unit has so many look-alikes that a RECORD should not wait for their verdicts."""


class Judging:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        # Two lanes, so that no RECORD waits behind the backlog.
        self._prompt = ThreadPoolExecutor(2, "judge-prompt")
        self._patient = ThreadPoolExecutor(PATIENT_THREADS, "judge-patient")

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
        suspected = [_guarded(self.detector.suspects, pair) for pair in pairs]
        if deadline and len({pair.earlier.content for pair in compress(pairs, suspected)}) > _MOST_PROMPTLY:
            raise Crowded
        verdicts = []
        for pair, is_suspected in zip(pairs, suspected, strict=True):
            if deadline and time.monotonic() > deadline:
                raise TimeoutError
            verdicts.append(_guarded(lambda pair: self.detector.judge([pair])[0], pair) if is_suspected else None)
        return verdicts


def _guarded(step: Callable[[Pair], T], pair: Pair) -> T | None:
    """One pair must not hold up all that come after it."""
    try:
        return step(pair)
    except Exception as error:  # Its message may quote them.
        logger.warning("Could not judge %s against %s: %s", pair.later.id, pair.earlier.id, type(error).__name__)
        return None
