"""Check for conflicts the units that RECORD had no time for. The queue is in the store, so a restart loses none."""

import time
from functools import partial

from attune_field.node import Node
from attune_field.operations.detection import Finding, findings_in, flag, pairs_for_stored
from attune_field.store import log, unchecked
from attune_field.store.transaction import Transaction

_PAGE = 64
_STEP = 4


async def work_off(node: Node, field: str) -> None:
    """One page, so that fields take turns."""
    db = node.store.read(field)
    if not (page := await unchecked.oldest(db, _PAGE)):
        return
    index = await node.index(field, await log.head(db))
    unit_ids, findings = [unit_id for _, unit_id in page], []
    for start in range(0, len(unit_ids), _STEP):
        began = time.monotonic()
        step = unit_ids[start : start + _STEP]
        findings += await findings_in(
            node, [pair for each in step for pair in await pairs_for_stored(node, index, each)]
        )
        await node.traffic.lull(time.monotonic() - began)
    await node.store.write(field, partial(_finish, page, findings))


async def _finish(page: list[tuple[int, str]], findings: list[Finding], tx: Transaction) -> None:
    await flag(tx, findings)
    await unchecked.remove(tx, page)
