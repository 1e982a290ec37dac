"""Dismissal: close a false alarm. Both units stay, and the pair is never raised again."""

from attune_field.operations import cleaning, statuses
from attune_field.operations.access import Caller, act_beside
from attune_field.operations.reads import visible_conflict
from attune_field.store import conflicts
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.conflicts import Resolution
from attune_protocol.merge import Dismissal, DismissAnswer


async def dismiss(caller: Caller, conflict_id: str, dismissal: Dismissal) -> DismissAnswer:
    clean = await cleaning.masked(caller.node, {"rationale": dismissal.rationale})
    rationale, warnings = clean.value["rationale"], cleaning.of_masking(clean)

    async def work(tx: Transaction) -> DismissAnswer:
        found = (await conflicts.by_ids(tx, [conflict_id])).get(conflict_id)
        actor = await act_beside(tx, caller, dismissal.agent_id, found.labels if found else ())
        actor.require(Authority.SENIOR, "dismissing a conflict")
        conflict = (await visible_conflict(tx, actor.viewer, conflict_id)).conflict
        # The request has no message id, so a repeat is known by what it says.
        done = conflict.resolution
        if done and done.dismissed and (done.resolved_by, done.rationale) == (actor.id, rationale):
            return DismissAnswer(conflict=conflict, warnings=warnings)
        actor.require_writable()
        statuses.check_may_close(actor, conflict)
        resolution = Resolution(
            winner_id=None,
            rationale=rationale,
            resolved_by=actor.id,
            epoch_resolved=tx.tick(),
            dismissed=True,
        )
        return DismissAnswer(conflict=await statuses.close_conflict(tx, conflict, resolution), warnings=warnings)

    return await caller.node.store.write(caller.key.field, work)
