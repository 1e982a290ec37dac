"""Erase units, and everything that the Field keeps of their text. The log has none of it, and stays whole."""

import json
from collections.abc import Collection
from dataclasses import replace

from attune_field.operations import archive, audit, statuses
from attune_field.operations.access import Actor
from attune_field.security.eraser import Eraser
from attune_field.store import candidates, conflicts, entries, receipts, relations, sessions, shelf, tasks, units
from attune_field.store.transaction import Transaction
from attune_protocol.compaction import ERASED
from attune_protocol.conflicts import UNRESOLVED, Conflict, Resolution
from attune_protocol.units import RETIRED


async def purge(
    tx: Transaction, actor: Actor, unit_ids: Collection[str], reason: str | None, *, quoted: bool = True
) -> int:
    """Returns how many bytes went. Without `quoted`, other agents' text stays as it is even where it says the same."""
    summaries: set[str] = set()
    reached = set(unit_ids)
    while reached := await archive.summaries_of(tx, reached) - summaries:
        summaries |= reached
    doomed = {unit_id: each.unit for unit_id, each in (await units.by_ids(tx, {*unit_ids, *summaries})).items()}
    erased = await shelf.erase(tx, doomed, reason)
    await entries.erase(tx, doomed)
    await candidates.erase(tx, doomed)
    audit.note(tx, actor, "erase", doomed.values())
    for unit in doomed.values():
        tx.log("memory.purged", agent_id=actor.id, session_id=unit.source.session_id, unit_id=unit.id)
    await archive.bring_back(
        tx, actor.id, [each for each in summaries & doomed.keys() if doomed[each].status not in RETIRED]
    )
    await _erase_relations(tx, doomed)
    held = [stored.conflict for stored in await conflicts.over(tx, doomed)]
    await _close(tx, actor, held, doomed)
    if quoted or held:
        await _erase_elsewhere(tx, Eraser(doomed.values() if quoted else (), {conflict.id for conflict in held}))
    return erased


async def _erase_relations(tx: Transaction, doomed: Collection[str]) -> None:
    """What other units say in describing their relation to one, which is apt to quote it."""
    for stored in (await units.by_ids(tx, {each.source_id for each in await relations.to(tx, doomed)})).values():
        if described := [each for each in stored.unit.relations if each.description and each.target_id in doomed]:
            for relation in described:
                relation.description = ERASED
            await units.set_body(tx, stored.unit)


async def _close(tx: Transaction, actor: Actor, held: list[Conflict], doomed: Collection[str]) -> None:
    for conflict in (each for each in held if each.status in UNRESOLVED):
        left = next((side for side in (conflict.unit_a, conflict.unit_b) if side not in doomed), None)
        how = Resolution(winner_id=left, rationale=ERASED, resolved_by=actor.id, epoch_resolved=tx.epoch)
        await statuses.close_conflict(tx, conflict, how)


async def _erase_elsewhere(tx: Transaction, eraser: Eraser) -> None:
    await shelf.rewrite_reasons(tx, eraser.unquoted)
    await sessions.rewrite_goals(tx, eraser.unquoted)
    for each in await conflicts.page(tx, 0, None, None):
        if (new := eraser.of_answer(old := each.conflict.model_dump(mode="json"))) != old:
            await conflicts.save(tx, replace(each, conflict=Conflict.model_validate(new)))
    for stored in await tasks.every(tx):
        if (new := eraser.of_task(stored.session_id, old := stored.task.model_dump(mode="json"))) != old:
            await tasks.save(tx, replace(stored, task=stored.task.model_validate(new)))
    for key, answer in await receipts.with_text(tx):
        if (new := eraser.of_answer(old := json.loads(answer))) != old:
            await receipts.set_answer(tx, key, json.dumps(new))
