"""The stale notices that each agent has not been given yet."""

from collections import defaultdict
from collections.abc import Iterable

from attune_field.store.log import Event


class News:
    def __init__(self) -> None:
        self._waiting: defaultdict[str, dict[str, Event]] = defaultdict(dict)

    def add(self, notice: Event, unit_id: str) -> None:
        """It takes the place of an earlier one about the same unit, unless that one was final."""
        for agent_id in notice.facts["agents"]:
            earlier = self._waiting[agent_id].get(unit_id)
            if earlier is None or earlier.facts["status"] == "contested":
                self._waiting[agent_id][unit_id] = notice

    def waiting(self, agent_id: str) -> list[Event]:
        return list(self._waiting.get(agent_id, {}).values())

    def heard(self, agent_id: str, notices: Iterable[tuple[str, int]]) -> None:
        waiting = self._waiting[agent_id]
        for unit_id, position in notices:
            if unit_id in waiting and waiting[unit_id].position <= position:
                del waiting[unit_id]
