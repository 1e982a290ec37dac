"""Units go into the archive, and come back when the summary that stood for them no longer can."""

from collections.abc import Collection, Mapping

from attune_field.labels import Label
from attune_field.store import relations, shelf, units
from attune_field.store.transaction import Transaction
from attune_protocol.units import RETIRED


async def put_away(tx: Transaction, by: str, labels: Mapping[str, Label]) -> None:
    await shelf.set_archived(tx, labels, True)
    for unit_id, label in labels.items():
        tx.log("memory.archived", agent_id=by, session_id=label.session_id, unit_id=unit_id)


async def bring_back(tx: Transaction, by: str, summary_ids: Collection[str]) -> None:
    """The live originals of those that are summaries."""
    links = await relations.of(tx, await shelf.derived(tx, summary_ids))
    found = await units.by_ids(tx, {target_id for each in links.values() for _, target_id in each})
    back = [each.unit for each in found.values() if each.unit.archived and each.unit.status not in RETIRED]
    await shelf.set_archived(tx, [unit.id for unit in back], False)
    for unit in back:
        tx.log("memory.restored", agent_id=by, session_id=unit.source.session_id, unit_id=unit.id)


async def summaries_of(tx: Transaction, unit_ids: Collection[str]) -> set[str]:
    return {each.source_id for each in await relations.to(tx, unit_ids, ["elaborates"]) if each.derived}
