"""How much a node takes on at once. What does not fit is refused at the door, before any of it is done.

The queues further in, of the store and the models, hold only what was let in here, and the node's own work.
That is a page at a time, and never refused.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from attune_field.settings import Settings
from attune_protocol.errors import Unavailable

_SHARE_OF_BATCHES = 0.9
"""The rest is kept for single writes, so that a bulk load does not cost an agent its heartbeat."""


class Room:
    def __init__(self, what: str, limit: int) -> None:
        self._what, self.limit = what, limit
        self.taken = 0
        self.refusals = 0

    def take(self, amount: int = 1) -> None:
        if self.taken + amount > self.limit:
            self.refusals += 1
            raise Unavailable(f"the Field is overloaded: it has no room for more {self._what}")
        self.taken += amount

    def release(self, amount: int = 1) -> None:
        self.taken -= amount


class WriteRoom:
    """For each field, the writes that were let in and are not yet answered."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.refusals = 0
        self._taken = Counter[str]()

    @property
    def taken(self) -> int:
        """By the fullest field."""
        return max(self._taken.values(), default=0)

    @contextmanager
    def holding(self, field: str, count: int = 1) -> Iterator[None]:
        """An idle field takes a batch of any size, which could otherwise never be sent."""
        taken = self._taken[field]
        if taken and taken + count > self.limit * (_SHARE_OF_BATCHES if count > 1 else 1):
            self.refusals += 1
            raise Unavailable("the Field is overloaded: it has no room for more writes to this field")
        self._taken[field] += count
        try:
            yield
        finally:
            self._taken[field] -= count
            if not self._taken[field]:
                del self._taken[field]


class Capacity:
    def __init__(self, settings: Settings) -> None:
        self.requests = Room("requests", settings.max_requests)
        self.streams = Room("streams", settings.max_streams)
        self.bodies = Room("request bodies", max(settings.max_buffered_bytes, settings.max_body_bytes))
        self.writes = WriteRoom(settings.max_queued_writes)

    @property
    def rooms(self) -> dict[str, Room | WriteRoom]:
        return {"requests": self.requests, "streams": self.streams, "body_bytes": self.bodies, "writes": self.writes}
