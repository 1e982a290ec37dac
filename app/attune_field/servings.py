"""What ATTUNE has given out and the store does not know of yet. It is written in the background."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from attune_field.store.log import Mark
from attune_field.store.served import Serving


@dataclass
class Unwritten:
    servings: dict[tuple[str, str], Serving] = field(default_factory=dict)
    heard: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """For each agent, the positions of the stale notices that it was given."""
    since: int | None = None
    """Where the log stood at the first serving."""


class Servings:
    def __init__(self) -> None:
        self._unwritten: dict[str, list[Unwritten]] = {}
        self._writing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def fields(self) -> list[str]:
        return list(self._unwritten)

    def note(self, field: str, agent_id: str, mark: Mark, unit_ids: Iterable[str], heard: Iterable[int] = ()) -> None:
        now, unwritten = time.time(), self._unwritten.setdefault(field, [Unwritten()])[-1]
        for unit_id in unit_ids:
            unwritten.servings.setdefault(
                (agent_id, unit_id), Serving(agent_id, unit_id, mark.position, mark.epoch, now, now)
            )
            unwritten.since = min(mark.position, unwritten.since or mark.position)
        for notice in heard:
            unwritten.heard[agent_id].append(notice)

    def any_before(self, field: str, position: int) -> bool:
        return any(each.since is not None and each.since < position for each in self._unwritten.get(field, ()))

    @asynccontextmanager
    async def taking(self, field: str) -> AsyncIterator[list[Unwritten]]:
        """They are dropped only if the block ends well."""
        async with self._writing[field]:
            lots = self._unwritten.setdefault(field, [])
            taken = [each for each in lots if each.servings or each.heard]
            lots[:] = [*taken, Unwritten()]
            yield taken
            del lots[:-1]
            if not (lots[0].servings or lots[0].heard):
                del self._unwritten[field]
