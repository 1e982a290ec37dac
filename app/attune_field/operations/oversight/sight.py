"""Whose eyes the console uses, and what it keeps from the screen."""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import Field

from attune_field.operations import audit
from attune_field.operations.access import Caller
from attune_field.operations.reads import show_statuses
from attune_field.security.visibility import Viewer
from attune_field.store import units
from attune_field.store.units import StoredUnit
from attune_protocol.authority import Authority
from attune_protocol.units import Confidence, Intent, MemoryUnit, Relation
from attune_protocol.wire import Payload

OVERSEER = Viewer(None, Authority.HUMAN, sessions=None, oversees=True)


class Extent(Payload):
    """How much of a list is wanted. It starts at the top each time, since all that is on screen is kept current."""

    most: Annotated[int, Field(ge=1, le=1_000_000)] = 50


def veiled(unit: MemoryUnit) -> MemoryUnit:
    """A SENSITIVE unit loses all its text. No other has an empty content."""
    if unit.classification != "SENSITIVE":
        return unit
    textless = {
        "content": "",
        "intent": Intent.model_construct(purpose=""),
        "confidence": unit.confidence and Confidence(score=unit.confidence.score),
        "relations": [Relation(type=each.type, target_id=each.target_id) for each in unit.relations],
    }
    return unit.model_copy(update=textless)


async def shown(caller: Caller, rows: Sequence[StoredUnit], *, reveal: bool = False) -> list[MemoryUnit]:
    await show_statuses(caller.db, OVERSEER, list(rows))
    if not reveal:
        return [veiled(row.unit) for row in rows]
    await audit.disclose(caller, None, "read", [row.unit for row in rows])
    return [row.unit for row in rows]


async def shown_by_id(caller: Caller, ids: Collection[str], *, reveal: bool = False) -> dict[str, MemoryUnit]:
    """Those that have not been purged."""
    rows = list((await units.by_ids(caller.db, ids)).values())
    return {unit.id: unit for unit in await shown(caller, rows, reveal=reveal)}
