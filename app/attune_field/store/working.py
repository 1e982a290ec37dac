"""Working values. The database holds each one that was acknowledged, whatever becomes of Redis."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import delete, select, tuple_

from attune_field.store.reader import Reader, in_field
from attune_field.store.tables import working
from attune_field.store.transaction import Transaction


class Slot(NamedTuple):
    """Where a value is. To look for many, leave out the last parts."""

    agent_id: str | None = None
    scope: str | None = None
    key_hash: str | None = None


class Held(NamedTuple):
    agent_id: str
    scope: str
    key_hash: str
    key: str
    value: str | None
    """As JSON, or None once it is discarded."""
    version: int
    """Of two copies, the higher stands."""
    expires_at: float
    kept_until: float
    """Until every earlier version has expired too, or a copy of one would come back."""

    @property
    def slot(self) -> Slot:
        return Slot(*self[:3])

    def is_live(self, now: float) -> bool:
        return self.value is not None and self.expires_at > now


_SLOT = [working.c[name] for name in Slot._fields]
_ALL = select(*(working.c[name] for name in Held._fields)).where(in_field(working))


async def find(db: Reader, slot: Slot) -> list[Held]:
    given = [column == part for column, part in zip(_SLOT, slot, strict=True) if part is not None]
    return [Held(**row) for row in await db.all(_ALL.where(*given))]


async def page(db: Reader, after: Slot | None, limit: int) -> list[Held]:
    later = [tuple_(*_SLOT) > tuple(after)] if after else []
    return [Held(**row) for row in await db.all(_ALL.where(*later).order_by(*_SLOT).limit(limit))]


async def save(tx: Transaction, values: Iterable[Held]) -> None:
    await tx.upsert(working, [each._asdict() for each in values], renewing=Held._fields[3:])


async def sweep(tx: Transaction, now: float) -> None:
    await tx.change(delete(working).where(in_field(working), working.c.kept_until < now))


def newest(*copies: Iterable[Held]) -> dict[Slot, Held]:
    return {each.slot: each for each in sorted((each for some in copies for each in some), key=lambda it: it.version)}
