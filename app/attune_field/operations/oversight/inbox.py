"""The conflicts that wait for someone, and for each all that it takes to decide it."""

from collections.abc import Mapping

from attune_field.conflicts.marking import Marked, mark
from attune_field.index.follower import FieldIndex
from attune_field.labels import session_of
from attune_field.operations.access import Caller
from attune_field.operations.oversight.sight import OVERSEER, Extent, shown_by_id
from attune_field.operations.reads import visible_conflict
from attune_field.operations.staleness import resting_on, write_servings
from attune_field.store import conflicts, relations, served, sessions
from attune_field.store.conflicts import StoredConflict
from attune_protocol.conflicts import Conflict
from attune_protocol.errors import UnitNotFound
from attune_protocol.sessions import SessionStatus
from attune_protocol.units import MemoryUnit
from attune_protocol.wire import Answer, Flag, Name, Payload

_RELATED = 20


class Waiting(Answer):
    conflict: Conflict
    units: list[MemoryUnit]


class Inbox(Answer):
    waiting: list[Waiting]
    total: int


class Opening(Payload):
    conflict_id: Name
    reveal: Flag = False


class Side(Answer):
    unit: MemoryUnit
    content: Marked
    assumptions: list[Marked]
    supported_by: list[MemoryUnit]
    served_to: list[str]
    built_on_by: list[MemoryUnit]
    built_on_total: int
    other_conflicts: int


class Case(Answer):
    conflict: Conflict
    sides: list[Side]
    session_status: SessionStatus


def waiting_in(index: FieldIndex, statuses: Mapping[str, SessionStatus]) -> list[str]:
    """The escalated ones first, and then the oldest. One in a session that has ended can never be settled."""
    waiting = [
        each
        for each in index.conflicts.values()
        if each.is_open(index.mark.epoch) and statuses.get(session_of(each.labels) or "") != "ended"
    ]
    waiting.sort(key=lambda each: all(move.kind != "conflict.escalated" for move in each.moves))
    return [each.id for each in waiting]


async def inbox(caller: Caller, extent: Extent) -> Inbox:
    ids = waiting_in(await caller.index(), await sessions.statuses(caller.db))
    listed = ids[: extent.most]
    found = await conflicts.by_ids(caller.db, listed)
    pairs = {id: [found[id].conflict.unit_a, found[id].conflict.unit_b] for id in listed}
    units = await shown_by_id(caller, {unit_id for pair in pairs.values() for unit_id in pair})
    waiting = [
        Waiting(conflict=_veiled(found[id]), units=[units[each] for each in pair if each in units])
        for id, pair in pairs.items()
    ]
    return Inbox(waiting=waiting, total=len(ids))


async def case(caller: Caller, opening: Opening) -> Case:
    stored = await visible_conflict(caller.db, OVERSEER, opening.conflict_id)
    conflict = stored.conflict if opening.reveal else _veiled(stored)
    units = await shown_by_id(caller, [conflict.unit_a, conflict.unit_b], reveal=opening.reveal)
    if len(units) < 2:
        raise UnitNotFound("a unit of this conflict has been purged, which closed it")
    await write_servings(caller.node, caller.key.field)
    pair = units[conflict.unit_a], units[conflict.unit_b]
    session = await sessions.get(caller.db, session_of(stored.labels) or "")
    return Case(
        conflict=conflict,
        sides=[await _side(caller, conflict, *each) for each in zip(pair, mark(*pair), strict=True)],
        session_status=session.status if session else "active",
    )


def _veiled(stored: StoredConflict) -> Conflict:
    """What was said of a SENSITIVE unit may quote it."""
    conflict = stored.conflict
    if not any(each.is_sensitive for each in stored.labels):
        return conflict
    resolution = conflict.resolution and conflict.resolution.model_copy(update={"rationale": ""})
    return conflict.model_copy(update={"escalation": conflict.escalation and "", "resolution": resolution})


async def _side(caller: Caller, conflict: Conflict, unit: MemoryUnit, marked: list[Marked]) -> Side:
    supports = [each.source_id for each in await relations.to(caller.db, [unit.id], ["supports"]) if each.is_live]
    built = list(dict.fromkeys(each.source_id for each in await resting_on(caller.db, unit.id)))
    related = await shown_by_id(caller, {*supports[:_RELATED], *built[:_RELATED]})
    return Side(
        unit=unit,
        content=marked[0],
        assumptions=marked[1:],
        supported_by=[related[each] for each in supports if each in related],
        served_to=sorted(await served.readers_of(caller.db, unit.id)),
        built_on_by=[related[each] for each in built if each in related],
        built_on_total=len(built),
        other_conflicts=sum(
            each.conflict.id != conflict.id for each in await conflicts.open_over(caller.db, [unit.id])
        ),
    )
