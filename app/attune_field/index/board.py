"""The tasks of one session, as far as ranking needs them."""

from dataclasses import dataclass

from attune_field.index.space import NEVER
from attune_field.store.log import Event
from attune_protocol.tasks import FINISHED, HELD

_URGENCY = ("assigned", "blocked", "in_progress")


@dataclass
class _Card:
    depends_on: list[str]
    finished_at: int = NEVER


class Board:
    def __init__(self) -> None:
        self._cards: dict[str, _Card] = {}
        self._held: dict[str, tuple[str, str]] = {}
        """The holder and the state of each, the last moved last."""

    def move(self, task_id: str, event: Event) -> None:
        card, state = self._cards.setdefault(task_id, _Card(event.facts.get("depends_on", []))), event.facts["state"]
        self._held.pop(task_id, None)
        if state in HELD:
            self._held[task_id] = event.facts["assignee"], state
        elif state in FINISHED:
            card.finished_at = event.epoch

    def current(self, agent_id: str) -> str | None:
        held = [
            (_URGENCY.index(state), task_id) for task_id, (holder, state) in self._held.items() if holder == agent_id
        ]
        return max(reversed(held), key=lambda each: each[0])[1] if held else None

    def upcoming(self, agent_id: str, current: str | None) -> list[str]:
        """The agent's other tasks, and then those that wait for its current one and are no one's yet."""
        own = [task_id for task_id, (holder, _) in self._held.items() if holder == agent_id and task_id != current]
        return own + [
            task_id
            for task_id, card in self._cards.items()
            if current in card.depends_on and card.finished_at == NEVER and task_id not in self._held
        ]

    def prerequisites(self, task_id: str | None) -> list[str]:
        """However indirect, the nearest first."""
        found = [task_id] if task_id in self._cards else []
        for each in found:
            found += [earlier for earlier in self._cards[each].depends_on if earlier not in found and len(found) < 100]
        return found[1:]

    def finished(self, epoch: int) -> list[str]:
        return [task_id for task_id, card in self._cards.items() if card.finished_at <= epoch]
