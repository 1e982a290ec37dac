"""The units that were last recorded or given out, so that most answers need no trip to the database."""

from collections.abc import Sequence

from cachetools import LRUCache

from attune_field.store import units
from attune_field.store.reader import Reader
from attune_field.store.units import StoredUnit
from attune_protocol.units import MemoryUnit

_CHARACTERS = 64_000_000
_OVERHEAD = 400


class Bodies:
    """Kept as JSON, which is a fraction of the size of the models. A kept unit's status is out of date."""

    def __init__(self, db: Reader) -> None:
        self._db = db
        self._kept: LRUCache[str, tuple[str, int, str]] = LRUCache(_CHARACTERS, lambda kept: len(kept[0]))
        self._erasures = 0

    @property
    def size(self) -> int:
        return int(self._kept.currsize) + _OVERHEAD * len(self._kept)

    def keep(self, stored: StoredUnit) -> None:
        self._kept[stored.unit.id] = stored.unit.model_dump_json(), stored.position, stored.embedder

    def clear(self) -> None:
        self._erasures += 1
        self._kept.clear()

    async def by_ids(self, ids: Sequence[str]) -> dict[str, StoredUnit]:
        found = {}
        for unit_id in ids:
            if kept := self._kept.get(unit_id):
                found[unit_id] = StoredUnit(MemoryUnit.model_validate_json(kept[0]), *kept[1:])
        erasures = self._erasures
        fetched = await units.by_ids(self._db, [unit_id for unit_id in ids if unit_id not in found])
        for stored in fetched.values() if erasures == self._erasures else ():
            if stored.embedder:  # Else it may have been enriched meanwhile.
                self.keep(stored)
        return found | fetched
