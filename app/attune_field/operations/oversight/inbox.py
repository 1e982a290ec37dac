"""The conflicts that wait for someone, and for each all that it takes to decide it."""

from attune_field.conflicts.marking import Marked, mark
from attune_field.operations.access import Caller
from attune_field.operations.oversight.sight import OVERSEER, shown_by_id
from attune_field.operations.reads import visible_conflict
from attune_field.operations.staleness import resting_on, write_servings
from attune_field.store import conflicts, relations, served
from attune_protocol.conflicts import Conflict
from attune_protocol.errors import UnitNotFound
from attune_protocol.units import MemoryUnit
from attune_protocol.wire import Answer, Flag, Name, Payload

_LISTED = 100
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


class Case(Answer):
    conflict: Conflict
    sides: list[Side]


async def inbox(caller: Caller, _: Payload) -> Inbox:
    """The escalated ones first, and then the oldest."""
    found = await conflicts.page(caller.db, 0, _LISTED, None, ["escalated"])
    found += await conflicts.page(caller.db, 0, _LISTED - len(found), None, ["detected", "resolving"])
    pairs = [(each.conflict, [each.conflict.unit_a, each.conflict.unit_b]) for each in found]
    units = await shown_by_id(caller, {unit_id for _, ids in pairs for unit_id in ids})
    waiting = [Waiting(conflict=each, units=[units[id] for id in ids if id in units]) for each, ids in pairs]
    return Inbox(waiting=waiting, total=(await caller.index()).open_conflicts)


async def case(caller: Caller, opening: Opening) -> Case:
    conflict = (await visible_conflict(caller.db, OVERSEER, opening.conflict_id)).conflict
    units = await shown_by_id(caller, [conflict.unit_a, conflict.unit_b], reveal=opening.reveal)
    if len(units) < 2:
        raise UnitNotFound("a unit of this conflict has been purged, which closed it")
    await write_servings(caller.node, caller.key.field)
    pair = units[conflict.unit_a], units[conflict.unit_b]
    return Case(conflict=conflict, sides=[await _side(caller, *each) for each in zip(pair, mark(*pair), strict=True)])


async def _side(caller: Caller, unit: MemoryUnit, marked: list[Marked]) -> Side:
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
    )
