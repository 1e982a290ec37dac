"""Which node is doing which background work of a field."""

import time

from sqlalchemy import delete, select

from attune_field.store.reader import in_field
from attune_field.store.tables import duties
from attune_field.store.transaction import Transaction


async def take(name: str, holder: str, seconds: float, tx: Transaction) -> bool:
    """Or renew it. False if another node has it."""
    row = await tx.first(select(duties).where(in_field(duties), duties.c.name == name))
    if row and row["holder"] != holder and row["until"] > time.time():
        return False
    await tx.upsert(duties, [{"name": name, "holder": holder, "until": time.time() + seconds}], ["holder", "until"])
    return True


async def release(name: str, holder: str, tx: Transaction) -> None:
    await tx.change(delete(duties).where(in_field(duties), duties.c.name == name, duties.c.holder == holder))
