"""The units of the whole field: the newest first, or those that bear on a search."""

from typing import Annotated

from pydantic import Field

from attune_field.index.column import Mask
from attune_field.labels import Label
from attune_field.operations.access import Caller
from attune_field.operations.gathering import gather_rivals
from attune_field.operations.oversight.sight import OVERSEER, shown
from attune_field.operations.paging import position_in
from attune_field.ranking.asking import likeness
from attune_field.ranking.match import Matcher
from attune_field.ranking.need import Need
from attune_field.ranking.shortlist import best_matches
from attune_field.ranking.view import View
from attune_field.store import units
from attune_field.store.units import NO_EMBEDDER, StoredUnit
from attune_protocol.units import RETIRED, UnitPage, UnitStatus, UnitType
from attune_protocol.wire import Name, Payload

_PAGE = 50
_SEARCHED = 300
"""How many of a space's nearest units are scored."""


class Sift(Payload):
    query: str = ""
    session_id: Annotated[str, Field(max_length=256)] | None = None
    """Empty for the units outside all sessions."""
    author: Name | None = None
    type: UnitType | None = None
    status: UnitStatus | None = None
    cursor: str | None = None

    @property
    def of_label(self) -> dict[str, str | None]:
        wanted: dict[str, str | None] = self.model_dump(include={"author", "type"}, exclude_none=True)
        return wanted if self.session_id is None else wanted | {"session_id": self.session_id or None}

    @property
    def of_status(self) -> dict[str, str | None]:
        """As it is stored, where a unit that waits for its vectors is active or a draft as well."""
        if self.status == "pending_enrichment":
            return {"embedder": NO_EMBEDDER}
        return {"status": self.status} if self.status else {}

    def admits(self, label: Label) -> bool:
        """Never a SENSITIVE unit, since a match would tell of its text, unaudited."""
        return not label.is_sensitive and self.of_label.items() <= label._asdict().items()


async def feed(caller: Caller, sift: Sift) -> UnitPage:
    if sift.query.strip():
        return UnitPage(units=await shown(caller, (await _matches(caller, sift))[:_PAGE]), next_cursor=None)
    rows = await units.newest(caller.db, position_in(sift.cursor), _PAGE + 1, sift.of_label | sift.of_status)
    next_cursor = str(rows[_PAGE - 1].position) if len(rows) > _PAGE else None
    return UnitPage(units=await shown(caller, rows[:_PAGE]), next_cursor=next_cursor)


async def _matches(caller: Caller, sift: Sift) -> list[StoredUnit]:
    if named := await units.by_ids(caller.db, [sift.query.strip()]):
        return list(named.values())
    need = await caller.node.embed(Need.of("", "", ()).with_hint(sift.query, ()))
    index = await caller.index()
    spaces = [space for space in index.spaces.values() if any(map(sift.admits, space.labels))]
    hinted = None if need.vectors is None else need.vectors[:1]
    await gather_rivals(caller.node, index, spaces, hinted, list(need.terms))
    await index.catch_up(index.mark)
    scores: dict[str, float] = {}
    for space in spaces:
        view = View(space, OVERSEER.sees, index.mark.epoch, archived=True)
        among = space.where(sift.admits) & space.resident.values & _may_be(view, sift.status)
        rows, nearness = likeness(need, view, view.mask_of(best_matches(Matcher(need, view), among, _SEARCHED)))
        scores |= {space.ids[row]: score for row, score in zip(rows, nearness, strict=True)}
    best = sorted(scores, key=scores.__getitem__, reverse=True)[: _SEARCHED if sift.status else _PAGE]
    found = await units.by_ids(caller.db, best)
    stored = (found[each] for each in best if each in found)
    return [
        row for row in stored if sift.of_status.items() <= {("status", row.unit.status), ("embedder", row.embedder)}
    ]


def _may_be(view: View, status: UnitStatus | None) -> Mask:
    """As near as the index can tell. A purged unit counts as retired at epoch 0."""
    space = view.space
    unpurged: Mask = space.retired_at.values > 0
    if status in RETIRED:
        return unpurged & ~view.live
    marks = {"contested": space.ever_contested.values, "draft": space.draft.values}
    return view.live & marks.get(status, True) if status else unpurged
