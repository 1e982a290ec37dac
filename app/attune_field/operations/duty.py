"""Have one node do a piece of background work, however many find it waiting.

The work is safe to do twice, since each write checks under the field's lock that it is due. This saves the effort.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from attune_field.node import Node
from attune_field.store import duties
from attune_protocol.errors import AttuneError, TryLater

logger = logging.getLogger(__name__)

_SECONDS = 9
"""After so long without a renewal, another node takes over."""


async def alone(node: Node, field: str, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> bool:
    """False if another node is at it, or if it failed: one field's fault must not keep the others waiting."""
    take = partial(duties.take, name, node.id, _SECONDS)
    if not await node.store.write(field, take):
        return False
    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=_SECONDS / 3))[0]:
            with suppress(TryLater):  # Then no other node can take over either, as a rule.
                if not await node.store.write(field, take):
                    return False
        if error := working.exception():
            said = error.message if isinstance(error, AttuneError) else type(error).__name__
            trace = None if isinstance(error, AttuneError) else error
            logger.warning(
                "Background work (%s, in field %s) will be tried again: %s", name, field, said, exc_info=trace
            )
        return error is None
    finally:
        working.cancel()
        await asyncio.wait([working])
        node.store.write_soon(field, partial(duties.release, name, node.id))
