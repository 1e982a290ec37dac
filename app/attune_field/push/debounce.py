"""Hold notifications back, so that of a burst about one entity only the last is sent.

Time is the log's own, so a stream that resumes makes the same choices as one that never broke.
"""

from collections.abc import Hashable

from attune_protocol.subscriptions import Notification


class Debouncer:
    def __init__(self) -> None:
        self._held: dict[Hashable, tuple[float, Notification]] = {}  # In log order.

    @property
    def next_due(self) -> float | None:
        return next((due for due, _ in self._held.values()), None)

    def hold(self, entity: Hashable, notification: Notification, until: float) -> None:
        self._held.pop(entity, None)
        self._held[entity] = until, notification

    def release(self, now: float) -> list[Notification]:
        ready = []
        while (due := self.next_due) is not None and due <= now:
            ready.append(self._held.pop(next(iter(self._held)))[1])
        return ready
