"""How units are contested, retired and freed. A unit is contested exactly while an open conflict holds it."""

from typing import Literal

from attune_field.operations.access import Actor
from attune_field.security.tokens import new_id
from attune_field.store import conflicts, units
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.conflicts import Conflict, ConflictType, Resolution
from attune_protocol.units import MemoryUnit, UnitStatus, UnitType

_CONFLICT_TYPES: dict[UnitType, ConflictType] = {
    "decision": "strategic",
    "human_directive": "strategic",
    "intention": "priority",
    "observation": "interpretive",
    "synthesis": "interpretive",
}


def resting_status(unit: MemoryUnit) -> UnitStatus:
    return "draft" if unit.mode == "draft" else "active"


def shown_status(unit: MemoryUnit, *, contested: bool, embedded: bool) -> UnitStatus:
    """A live unit's status for one reader. A conflict that the reader may not see does not show in it."""
    if contested:
        return "contested"
    return resting_status(unit) if embedded else "pending_enrichment"


async def open_conflict(tx: Transaction, earlier: MemoryUnit, later: MemoryUnit, description: str) -> Conflict:
    conflict = Conflict(
        id=new_id("conflict"),
        type=_CONFLICT_TYPES.get(earlier.type, "factual"),
        status="detected",
        unit_a=earlier.id,
        unit_b=later.id,
        description=description,
        detected_by="explicit",
    )
    agent_id, session_id = later.source.agent_id, later.source.session_id
    opened = tx.log(
        "conflict.detected",
        agent_id=agent_id,
        session_id=session_id,
        unit_id=later.id,
        conflict_id=conflict.id,
        units=[earlier.id, later.id],
    )
    conflicts.add(tx, conflict, opened.position)
    for unit in (earlier, later):
        await units.set_status(tx, unit.id, "contested")
        tx.log("memory.contested", agent_id=agent_id, session_id=session_id, unit_id=unit.id, conflict_id=conflict.id)
    return conflict


async def check_may_retire(tx: Transaction, actor: Actor, unit: MemoryUnit) -> None:
    actor.require(Authority.STANDARD, "retiring a unit")
    if unit.source.agent_id != actor.id:
        actor.require(Authority.SENIOR, "retiring another agent's unit")
    if unit.type == "human_directive":
        actor.require(Authority.HUMAN, "retiring a human directive")
    if any(held.conflict.status == "escalated" for held in await conflicts.open_over(tx, [unit.id])):
        actor.require(Authority.HUMAN, "retiring a unit whose conflict is escalated")


async def retire(
    tx: Transaction, actor: Actor, unit: MemoryUnit, status: Literal["superseded", "retracted"], by: str | None = None
) -> list[str]:
    """Retire a unit, perhaps in favour of the unit `by`. Returns the conflicts that this closed."""
    await units.set_status(tx, unit.id, status)
    tx.log(f"memory.{status}", agent_id=actor.id, session_id=unit.source.session_id, unit_id=unit.id, replaced_by=by)
    held = [stored.conflict for stored in await conflicts.open_over(tx, [unit.id])]
    for conflict in held:
        other = conflict.unit_b if conflict.unit_a == unit.id else conflict.unit_a
        rationale = f"{unit.id} was {status}."
        resolution = Resolution(winner_id=other, rationale=rationale, resolved_by=actor.id, epoch_resolved=tx.epoch)
        await _close(tx, actor, conflict, resolution)
    return [conflict.id for conflict in held]


async def _close(tx: Transaction, actor: Actor, conflict: Conflict, resolution: Resolution) -> None:
    await conflicts.save(tx, conflict.model_copy(update={"status": "resolved", "resolution": resolution}))
    sides = [conflict.unit_a, conflict.unit_b]
    tx.log(
        "conflict.resolved",
        agent_id=actor.id,
        session_id=actor.session_id,
        unit_id=resolution.winner_id,
        conflict_id=conflict.id,
        units=sides,
    )
    for side in (await units.by_ids(tx, sides)).values():
        if side.unit.status == "contested" and not await conflicts.open_over(tx, [side.unit.id]):
            await units.set_status(tx, side.unit.id, resting_status(side.unit))
