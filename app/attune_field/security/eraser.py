"""Take what was purged out of the tasks and the stored answers that speak of it."""

from collections.abc import Collection
from typing import Any

from attune_protocol.compaction import ERASED
from attune_protocol.units import MemoryUnit

_REMARKS = ("description", "escalation", "rationale", "note", "reply")
_FREE_TEXT = (*_REMARKS, "title", "result")
_SHORTEST_QUOTATION = 12
"""A shorter text may be there by chance."""


class Eraser:
    """Remarks on the units' conflicts and on handing over their tasks go whole. Elsewhere, quotations go."""

    def __init__(self, units: Collection[MemoryUnit], conflict_ids: Collection[str]) -> None:
        self._conflict_ids = conflict_ids
        self._task_ids = {unit.intent.task_id for unit in units} - {None}
        self._texts = {text for unit in units if len(text := unit.content.strip()) >= _SHORTEST_QUOTATION}

    def clean(self, data: Any, *, concerned: bool = False) -> Any:
        if isinstance(data, list):
            return [self.clean(each) for each in data]
        if not isinstance(data, dict):
            return data
        concerned = concerned or data.get("id") in self._conflict_ids or data.get("task_id") in self._task_ids
        return {key: self._clean_value(key, value, concerned) for key, value in data.items()}

    def _clean_value(self, key: str, value: Any, concerned: bool) -> Any:
        if key in ("votes", "role_visibility"):  # Their keys are names.
            return value
        if concerned and key in _REMARKS:
            return value and ERASED
        return self._unquoted(value) if key in _FREE_TEXT else self.clean(value, concerned=concerned)

    def _unquoted(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._unquoted(each) for each in value]
        if isinstance(value, dict):
            return {key: self._unquoted(each) for key, each in value.items()}
        for text in self._texts if isinstance(value, str) else ():
            value = value.replace(text, ERASED)
        return value
