"""How units are contested, retired and freed. A unit is contested exactly while an open conflict holds it."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from attune_field.conflicts.detector import Clash
from attune_field.labels import Label
from attune_field.operations import archive
from attune_field.operations.access import Actor
from attune_field.operations.staleness import announce
from attune_field.security.tokens import new_id
from attune_field.store import conflicts, units
from attune_field.store.conflicts import StoredConflict
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.conflicts import Conflict, ConflictType, Resolution, check_move
from attune_protocol.units import RETIRED, MemoryUnit, UnitStatus, UnitType

_UNTOLD = "The two units disagree. One is SENSITIVE, so read them to see how."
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


def declared(target: MemoryUnit, unit: MemoryUnit, description: str | None) -> Clash:
    """What a `contradicts` relation says."""
    whose = f"{target.source.agent_id}'s {target.type.replace('_', ' ')}"
    kind = _CONFLICT_TYPES.get(target.type, "factual")
    return Clash(kind, "explicit", description or f"{unit.source.agent_id} contradicts {whose}.", 1)


async def open_conflict(tx: Transaction, earlier: MemoryUnit, later: MemoryUnit, clash: Clash) -> Conflict:
    labels = Label.of(earlier), Label.of(later)
    conflict = Conflict(
        id=new_id("conflict"),
        type=clash.type,
        status="detected",
        unit_a=earlier.id,
        unit_b=later.id,
        description=_UNTOLD if any(label.is_sensitive for label in labels) else clash.description,
        detected_by=clash.detected_by,
        confidence=round(clash.confidence, 2),
    )
    by, sides = later.source.agent_id, [earlier.id, later.id]
    log = partial(
        tx.log, agent_id=by, session_id=later.source.session_id or earlier.source.session_id, conflict_id=conflict.id
    )
    conflicts.add(
        tx, StoredConflict(conflict, log("conflict.detected", unit_id=later.id, units=sides).position, labels)
    )
    for unit in (earlier, later):
        await units.set_status(tx, unit.id, "contested")
        await announce(tx, log("memory.contested", unit_id=unit.id), unit.id, knowing=sides)
    # A dispute that some of its readers cannot see must not take the summary from them.
    if (earlier.source.session_id, earlier.classification) == (later.source.session_id, later.classification):
        await _withdraw_summaries(tx, by, earlier)
    return conflict


async def move_conflict(
    tx: Transaction, by: str, conflict: Conflict, kind: str, unit_id: str | None = None, **facts: Any
) -> None:
    stored = (await conflicts.by_ids(tx, [conflict.id]))[conflict.id]
    await conflicts.save(tx, replace(stored, conflict=conflict))
    a, b = stored.labels
    facts |= {"session_id": b.session_id or a.session_id, "units": [conflict.unit_a, conflict.unit_b]}
    tx.log(kind, agent_id=by, unit_id=unit_id, conflict_id=conflict.id, **facts)


def check_may_close(actor: Actor, conflict: Conflict) -> None:
    check_move(conflict, "resolved")
    if conflict.status == "escalated":
        actor.require(Authority.HUMAN, "resolving an escalated conflict")


async def close_conflict(tx: Transaction, conflict: Conflict, resolution: Resolution) -> Conflict:
    resolved = conflict.model_copy(update={"status": "resolved", "resolution": resolution})
    how = "dismissal" if resolution.dismissed else resolution.strategy
    await move_conflict(tx, resolution.resolved_by, resolved, "conflict.resolved", resolution.winner_id, strategy=how)
    for side in (await units.by_ids(tx, [conflict.unit_a, conflict.unit_b])).values():
        if side.unit.status == "contested" and not await conflicts.open_over(tx, [side.unit.id]):
            await units.set_status(tx, side.unit.id, resting_status(side.unit))
    return resolved


async def check_may_retire(tx: Transaction, actor: Actor, unit: MemoryUnit) -> None:
    actor.require(Authority.STANDARD, "retiring a unit")
    if unit.source.agent_id != actor.id:
        actor.require(Authority.SENIOR, "retiring another agent's unit")
    await check_human_if_due(tx, actor, unit)


async def check_human_if_due(tx: Transaction, actor: Actor, unit: MemoryUnit) -> None:
    if deed := await only_a_human_retires(tx, unit):
        actor.require(Authority.HUMAN, deed)


async def only_a_human_retires(tx: Transaction, unit: MemoryUnit) -> str | None:
    """If so, what retiring it would be."""
    if unit.type == "human_directive":
        return "retiring a human directive"
    if any(held.conflict.status == "escalated" for held in await conflicts.open_over(tx, [unit.id])):
        return "retiring a unit that is held for a human"
    return None


async def retire(
    tx: Transaction,
    by: str,
    unit: MemoryUnit,
    status: Literal["superseded", "retracted"],
    replaced_by: str | None = None,
) -> list[StoredConflict]:
    """Returns the conflicts that this closed."""
    await units.set_status(tx, unit.id, status)
    session_id = unit.source.session_id
    retired = tx.log(f"memory.{status}", agent_id=by, session_id=session_id, unit_id=unit.id, replaced_by=replaced_by)
    await announce(tx, retired, unit.id, knowing=[replaced_by])
    held = await concede(tx, by, unit.id, status)
    if status == "retracted" and unit.type == "synthesis":
        await archive.bring_back(tx, by, [unit.id])
    await _withdraw_summaries(tx, by, unit)
    return held


async def concede(tx: Transaction, by: str, unit_id: str, fate: str) -> list[StoredConflict]:
    """Close the unit's conflicts, each in favour of the other side."""
    held = await conflicts.open_over(tx, [unit_id])
    for conflict in (stored.conflict for stored in held):
        other = conflict.unit_b if conflict.unit_a == unit_id else conflict.unit_a
        how = Resolution(winner_id=other, rationale=f"{unit_id} was {fate}.", resolved_by=by, epoch_resolved=tx.epoch)
        await close_conflict(tx, conflict, how)
    return held


async def _withdraw_summaries(tx: Transaction, by: str, unit: MemoryUnit) -> None:
    """Else they would go on saying what is withdrawn or in doubt. One that is before a human is left to the human."""
    summary_ids = await archive.summaries_of(tx, [unit.id]) if unit.archived else ()
    for summary in (each.unit for each in (await units.by_ids(tx, summary_ids)).values()):
        if summary.status not in RETIRED and not await only_a_human_retires(tx, summary):
            await retire(tx, by, summary, "retracted")
