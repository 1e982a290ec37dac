"""The chain behind a unit: its full REPLAY, with the units that this names."""

from attune_field.operations.access import Actor, Caller
from attune_field.operations.oversight.sight import OVERSEER, shown_by_id
from attune_field.operations.reads import get_unit, visible_unit
from attune_field.operations.replay import recount
from attune_field.store import sessions
from attune_field.store.agents import Agent
from attune_protocol.replay import ReplayEvent, ReplayPayload
from attune_protocol.units import MemoryUnit
from attune_protocol.wire import Answer, Name, Payload


class OfUnit(Payload):
    unit_id: Name


class Trace(Answer):
    timeline: list[ReplayEvent]
    units: dict[str, MemoryUnit]


async def trace(caller: Caller, request: OfUnit) -> Trace:
    session_id = (await visible_unit(caller.db, OVERSEER, request.unit_id)).label.session_id
    session = await sessions.get(caller.db, session_id) if session_id else None
    actor = Actor(Agent(caller.own_id, 0, caller.key.id, "", [], caller.key.authority), session, oversees=True)
    wanted = ReplayPayload(target_type="memory_unit", target_id=request.unit_id, depth="full_trace")
    timeline = (await recount(caller, actor, wanted)).timeline
    named = {each.memory_unit_id for each in timeline if each.memory_unit_id}
    return Trace(timeline=timeline, units=await shown_by_id(caller, named))


async def reveal(caller: Caller, request: OfUnit) -> MemoryUnit:
    return await get_unit(caller, OVERSEER, request.unit_id)
