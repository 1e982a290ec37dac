"""The stale notices that each agent has not been given yet."""

from collections import defaultdict
from collections.abc import Iterable

from attune_field.store.log import Event


class News:
    def __init__(self) -> None:
        self._waiting: defaultdict[str, dict[int, Event]] = defaultdict(dict)

    def add(self, notice: Event) -> None:
        for agent_id in notice.facts["agents"]:
            self._waiting[agent_id][notice.position] = notice

    def waiting(self, agent_id: str) -> list[Event]:
        return list(self._waiting.get(agent_id, {}).values())

    def heard(self, agent_id: str, positions: Iterable[int]) -> None:
        for position in positions:
            self._waiting[agent_id].pop(position, None)
