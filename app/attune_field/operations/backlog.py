"""Check for conflicts the units that RECORD had no time for. The queue is in the store, so a restart loses none."""

import asyncio
import time
from functools import partial
from itertools import islice

from attune_field.judging import PATIENT_THREADS
from attune_field.node import Node
from attune_field.operations.detection import Finding, findings_in, flag, pairs_for_stored
from attune_field.store import unchecked
from attune_field.store.transaction import Transaction

_PAGE = 128
_STEP = 2


async def work_off(node: Node, field: str) -> None:
    """One page, so that fields take turns."""
    if not (page := await unchecked.oldest(node.store.read(field), _PAGE)):
        return
    index = await node.index(field)
    waiting, findings = iter(page), list[Finding]()

    async def work() -> None:
        while step := list(islice(waiting, _STEP)):
            began = time.monotonic()
            pairs = [pair for _, unit_id in step for pair in await pairs_for_stored(node, index, unit_id)]
            findings.extend(await findings_in(node, pairs))
            await node.traffic.lull(PATIENT_THREADS * (time.monotonic() - began))

    await asyncio.gather(*(work() for _ in range(PATIENT_THREADS)))
    await node.store.write(field, partial(_finish, page, findings))


async def _finish(page: list[tuple[int, str]], findings: list[Finding], tx: Transaction) -> None:
    await flag(tx, findings)
    await unchecked.remove(tx, page)
