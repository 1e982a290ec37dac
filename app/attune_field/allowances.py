"""What each key with a rate limit may still spend on this node: a token bucket that holds a minute's worth."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from attune_protocol.errors import RateLimited

_MINUTE = 60


class _Bucket(NamedTuple):
    limit: int
    left: float
    at: float


class Allowances:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets: dict[str, _Bucket] = {}

    def admit(self, key_id: str, limit: int | None) -> None:
        """Spend one request, if the key has one left."""
        if limit is None:
            self._buckets.pop(key_id, None)
            return
        if (left := self._refilled(key_id, limit).left) < 1:
            refusal = RateLimited(f"the key is over its limit of {limit} requests a minute")
            refusal.retry_after = math.ceil((1 - left) * _MINUTE / limit)
            raise refusal
        self.spend(key_id, limit, 1)

    def spend(self, key_id: str, limit: int | None, cost: int) -> None:
        """Into debt if need be, or a batch that is larger than the limit could never be sent."""
        if limit is not None:
            bucket = self._refilled(key_id, limit)
            self._buckets[key_id] = bucket._replace(left=bucket.left - cost)

    def _refilled(self, key_id: str, limit: int) -> _Bucket:
        now, bucket = self._clock(), self._buckets.get(key_id)
        if bucket is None or bucket.limit != limit:
            return _Bucket(limit, limit, now)
        return _Bucket(limit, min(limit, bucket.left + (now - bucket.at) * limit / _MINUTE), now)
