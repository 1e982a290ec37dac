"""The chain behind a unit: its REPLAY, with the units that this names."""

from attune_field.operations.access import Caller
from attune_field.operations.oversight.sight import OVERSEER, shown_by_id
from attune_field.operations.reads import get_unit, visible_unit
from attune_field.operations.replay import SERVED_SECONDS, recount
from attune_field.operations.staleness import write_servings
from attune_field.store import served
from attune_protocol.errors import ReplayTooLarge
from attune_protocol.replay import ReplayEvent, ReplayPayload
from attune_protocol.units import MemoryUnit
from attune_protocol.wire import Answer, Name, Payload

_SERVED = 10


class OfUnit(Payload):
    unit_id: Name


class Trace(Answer):
    timeline: list[ReplayEvent]
    units: dict[str, MemoryUnit]
    is_whole: bool


class Served(Answer):
    units: list[MemoryUnit]
    has_more: bool


async def trace(caller: Caller, request: OfUnit) -> Trace:
    """Of a chain that is too long, one step."""
    await visible_unit(caller.db, OVERSEER, request.unit_id)
    wanted = ReplayPayload(target_type="memory_unit", target_id=request.unit_id, depth="full_trace")
    try:
        timeline = (await recount(caller, OVERSEER, wanted, servings=False)).timeline
    except ReplayTooLarge:
        wanted.depth = "detailed"
        timeline = (await recount(caller, OVERSEER, wanted)).timeline
    named = {each.memory_unit_id for each in timeline if each.memory_unit_id}
    return Trace(timeline=timeline, units=await shown_by_id(caller, named), is_whole=wanted.depth == "full_trace")


async def served_before(caller: Caller, request: OfUnit) -> Served:
    """The last that its author had been given before writing it."""
    stored = await visible_unit(caller.db, OVERSEER, request.unit_id)
    await write_servings(caller.node, caller.key.field)
    source = stored.unit.source
    since = source.timestamp.timestamp() - SERVED_SECONDS
    found = await served.before(caller.db, source.agent_id, stored.position, since, _SERVED + 1)
    units = await shown_by_id(caller, [each.unit_id for each in found[:_SERVED]])
    return Served(units=sorted(units.values(), key=lambda unit: unit.epoch), has_more=len(found) > _SERVED)


async def reveal(caller: Caller, request: OfUnit) -> MemoryUnit:
    return await get_unit(caller, OVERSEER, request.unit_id)
