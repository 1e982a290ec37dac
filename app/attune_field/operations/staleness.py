"""When a unit is superseded, retracted or contested, tell each agent that was served it or built on it.

A serving is written a moment after its answer has gone out, so a change can come in between. Both are written under
the field's lock, and whichever is second tells the agent.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from attune_field.node import Node
from attune_field.servings import Unwritten
from attune_field.store import log, relations, served
from attune_field.store.log import Event
from attune_field.store.reader import Reader
from attune_field.store.relations import Inbound
from attune_field.store.transaction import Transaction
from attune_protocol.units import BUILDS_ON

_CHANGES = ("memory.superseded", "memory.retracted", "memory.contested")


async def announce(tx: Transaction, change: Event, unit_id: str, knowing: Collection[str | None]) -> None:
    """`knowing` are the units that brought the change about, and so are not out of date by it."""
    readers = dict.fromkeys(await served.readers_of(tx, unit_id))
    builders: dict[str, str | None] = {}
    for each in await resting_on(tx, unit_id, but=knowing):
        builders.setdefault(each.label.author, each.source_id)
    _tell(tx, change, readers | builders)


async def write_servings(node: Node, field: str) -> None:
    async with node.servings.taking(field) as lots:
        for unwritten in lots:
            await node.store.write(field, partial(_write, unwritten))


async def _write(unwritten: Unwritten, tx: Transaction) -> None:
    since = tx.position if unwritten.since is None else unwritten.since
    by_unit = defaultdict(list)
    for serving in unwritten.servings.values():
        by_unit[serving.unit_id].append(serving)
    later = await log.of_kinds(tx, (*_CHANGES, "context.stale"), since) if since < tx.position else []
    told = {
        (each.facts["change"], agent_id)
        for each in later
        if each.kind == "context.stale"
        for agent_id in each.facts["agents"]
    }
    for change in (each for each in later if each.kind in _CHANGES):
        readers = [each.agent_id for each in by_unit[change.unit_id or ""] if each.position < change.position]
        _tell(tx, change, {agent_id: None for agent_id in readers if (change.position, agent_id) not in told})
    await served.add(tx, unwritten.servings.values())
    for agent_id, positions in unwritten.heard.items():
        tx.log("context.heard", agent_id=agent_id, notices=positions)


async def resting_on(db: Reader, unit_id: str, but: Collection[str | None] = ()) -> list[Inbound]:
    """The live units that rest on this one, however indirectly, the nearest first."""
    found: list[Inbound] = []
    seen, reached = {unit_id, *but}, {unit_id}
    while reached:
        inbound = [each for each in await relations.to(db, reached, BUILDS_ON) if each.source_id not in seen]
        found += [each for each in inbound if each.is_live]
        reached = {each.source_id for each in inbound}
        seen |= reached
    return found


def _tell(tx: Transaction, change: Event, agents: dict[str, str | None]) -> None:
    if agents:
        tx.log(
            "context.stale",
            session_id=change.session_id,
            unit_id=change.unit_id,
            conflict_id=change.conflict_id,
            change=change.position,
            status=change.kind.removeprefix("memory."),
            replaced_by=change.facts.get("replaced_by"),
            agents=agents,
        )
