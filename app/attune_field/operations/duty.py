"""Have one node do a piece of background work, however many find it waiting.

The work is safe to do twice, since each write checks under the field's lock that it is due. This saves the effort.
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from attune_field.node import Node
from attune_field.store import duties

_SECONDS = 9
"""After so long without a renewal, another node takes over."""


async def alone(node: Node, field: str, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> bool:
    """False if another node is at it."""
    take = partial(duties.take, name, node.id, _SECONDS)
    if not await node.store.write(field, take):
        return False
    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=_SECONDS / 3))[0]:
            if not await node.store.write(field, take):
                return False
        working.result()
        return True
    finally:
        working.cancel()
        await asyncio.wait([working])
        node.store.write_soon(field, partial(duties.release, name, node.id))
