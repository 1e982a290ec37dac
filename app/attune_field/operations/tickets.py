"""A ticket stands in for a key, for one purpose and a short time, so that a browser never holds the key itself."""

import time

from attune_field.node import Node
from attune_field.operations.access import Caller, identify
from attune_field.security.tokens import digest, new_token
from attune_field.store import tickets
from attune_field.store.transaction import Transaction


async def issue(caller: Caller, purpose: str, seconds: float) -> str:
    ticket = new_token()

    async def work(tx: Transaction) -> None:
        tickets.add(tx, digest(ticket), caller.token_hash, purpose, time.time() + seconds)

    await caller.node.store.write(caller.key.field, work)
    return ticket


async def holder(node: Node, ticket: str, purpose: str) -> Caller | None:
    """The key that asked for it, which must still be live."""
    token_hash = await tickets.holder(node.store.database, digest(ticket), purpose, time.time())
    return None if token_hash is None else await identify(node, token_hash)


async def spend(caller: Caller, ticket: str) -> bool:
    """Of any number that try at once, on any node, this is true for one."""
    return await caller.node.store.write(caller.key.field, lambda tx: tickets.remove(tx, digest(ticket)))
