"""Retraction: withdraw a unit without putting another in its place."""

from attune_field.operations import cleaning, statuses
from attune_field.operations.access import Caller, act_beside
from attune_field.store import receipts, units
from attune_field.store.receipts import MessageKey, Receipt
from attune_field.store.transaction import Transaction
from attune_protocol.errors import InvalidTransition, UnitNotFound
from attune_protocol.units import RETIRED, RetractAnswer, Retraction


async def retract(caller: Caller, unit_id: str, retraction: Retraction) -> RetractAnswer:
    clean = await cleaning.masked(caller.node, {"reason": retraction.reason})
    # The request has no message id, so the unit's stands in: a repeat gets the first answer.
    message = MessageKey(retraction.agent_id, f"retract {unit_id}")

    async def work(tx: Transaction) -> RetractAnswer:
        stored = (await units.by_ids(tx, [unit_id])).get(unit_id)
        actor = await act_beside(tx, caller, retraction.agent_id, [stored.label] if stored else [])
        if stored is None or not actor.viewer.sees(stored.label):
            raise UnitNotFound(f"there is no unit {unit_id!r}")
        await statuses.check_may_retire(tx, actor, stored.unit)
        if (receipt := await receipts.find(tx, message)) and receipt.digest == unit_id:
            return RetractAnswer.model_validate_json(receipt.answer)
        actor.require_writable()
        if stored.unit.status in RETIRED:
            raise InvalidTransition(f"{unit_id} is already {stored.unit.status}")

        tx.tick()
        await units.set_retraction_reason(tx, stored.unit, clean.value["reason"])
        closed = await statuses.retire(tx, actor.id, stored.unit, "retracted")
        seen = [each.conflict.id for each in closed if actor.viewer.sees(*each.labels)]
        answer = RetractAnswer(
            memory_unit_id=unit_id, epoch=tx.epoch, conflicts_closed=seen, warnings=cleaning.of_masking(clean)
        )
        if receipt is None:
            receipts.add(tx, message, Receipt(unit_id, answer.model_dump_json()))
        return answer

    return await caller.node.store.write(caller.key.field, work)
