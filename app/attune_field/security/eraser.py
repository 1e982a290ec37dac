"""Take what was purged out of the free text that speaks of it."""

from collections.abc import Collection
from typing import Any

from attune_protocol.compaction import ERASED
from attune_protocol.units import MemoryUnit

_REMARKS = ("description", "escalation", "rationale", "note", "reply")
_FREE_TEXT = (*_REMARKS, "title", "result", "goal")
_KEYED_BY_NAME = {"votes", "role_visibility"}
_SHORTEST_QUOTATION = 12
"""A shorter text may be there by chance."""


class Eraser:
    """Remarks on the units' conflicts and on handing over their tasks go whole. Elsewhere, quotations go."""

    def __init__(self, units: Collection[MemoryUnit], conflict_ids: Collection[str]) -> None:
        self._conflict_ids = conflict_ids
        self._tasks = {(unit.source.session_id, unit.intent.task_id) for unit in units if unit.intent.task_id}
        self._task_ids = {task_id for _, task_id in self._tasks}
        self._texts = {text for unit in units if len(text := unit.content.strip()) >= _SHORTEST_QUOTATION}

    def of_task(self, session_id: str | None, task: dict[str, Any]) -> Any:
        return self._clean(task, {task["id"]} if (session_id, task["id"]) in self._tasks else ())

    def of_answer(self, answer: Any) -> Any:
        """Its session is not known, so a task of the same id in any will do. It is only kept for a retry."""
        return self._clean(answer, self._task_ids)

    def unquoted(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.unquoted(each) for each in value]
        if isinstance(value, dict):
            return {self.unquoted(key): self.unquoted(each) for key, each in value.items()}
        for text in self._texts if isinstance(value, str) else ():
            value = value.replace(text, ERASED)
        return value

    def _clean(self, data: Any, task_ids: Collection[str], *, concerned: bool = False) -> Any:
        if isinstance(data, list):
            return [self._clean(each, task_ids) for each in data]
        if not isinstance(data, dict):
            return data
        concerned = concerned or data.get("id") in self._conflict_ids or data.get("task_id") in task_ids
        cleaned = dict(data)
        for key in data.keys() - _KEYED_BY_NAME:
            if concerned and key in _REMARKS:
                cleaned[key] = data[key] and ERASED
            elif key in _FREE_TEXT:
                cleaned[key] = self.unquoted(data[key])
            else:
                cleaned[key] = self._clean(data[key], task_ids, concerned=concerned)
        return cleaned
