"""The units and conflicts that lead to, or follow from, some units."""

from collections.abc import Collection
from dataclasses import dataclass, field

from attune_field.index.follower import FieldIndex
from attune_field.security.visibility import Viewer
from attune_field.store import relations
from attune_protocol.errors import ReplayTooLarge


@dataclass
class Chain:
    index: FieldIndex
    viewer: Viewer
    limit: int
    units: set[str] = field(default_factory=set)
    conflicts: set[str] = field(default_factory=set)

    async def follow(self, unit_ids: Collection[str], *, all_the_way: bool) -> None:
        """One step in every direction. Beyond that it takes only causes: what units rest on, and their conflicts."""
        unit_ids = self.add(unit_ids)
        followers = {each.source_id for each in await relations.to(self.index.db, unit_ids)}
        reached = self.add(await self._causes(unit_ids) | followers)
        while all_the_way and reached:
            reached = self.add(await self._causes(reached))

    def add(self, unit_ids: Collection[str]) -> set[str]:
        new = {each for each in unit_ids if each not in self.units and self.viewer.sees(self.index.label(each))}
        self.units |= new
        self.check_size(len(self.units))
        return new

    def check_size(self, size: int) -> None:
        if size > self.limit:
            raise ReplayTooLarge(
                f"the chain has more than {self.limit} events", "Ask for less depth, or a narrower target."
            )

    async def _causes(self, unit_ids: Collection[str]) -> set[str]:
        found = {target_id for each in (await relations.of(self.index.db, unit_ids)).values() for _, target_id in each}
        found |= {each.source_id for each in await relations.to(self.index.db, unit_ids, ["supersedes", "supports"])}
        for conflict in (each for unit_id in unit_ids for each in self.index.conflicts_over.get(unit_id, ())):
            if self.viewer.sees(*conflict.labels):
                self.conflicts.add(conflict.id)
                found.update(conflict.unit_ids)
        return found
