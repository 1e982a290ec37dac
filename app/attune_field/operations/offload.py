"""Give a field that has outgrown memory to pgvector, and keep that up with the log."""

import logging
from functools import partial

import numpy as np

from attune_field.index.follower import FieldIndex, units_to_load
from attune_field.index.terms import terms_of_unit
from attune_field.models.embedding import Embedding
from attune_field.node import Node
from attune_field.operations.duty import alone
from attune_field.store import candidates, log, units
from attune_field.store.candidates import Offload, Piece
from attune_field.store.log import START
from attune_field.store.units import StoredUnit

logger = logging.getLogger(__name__)

_PAGE = 500


async def offload(node: Node) -> None:
    for index in node.residence if node.embedding else ():
        field, state = index.db.field, await candidates.state(index.db)
        is_behind = state is None or not state.ready or state.through.position < index.last_text
        is_due = node.residence.is_too_large(index.units) and (is_behind or (state and state.model != node.model))
        if is_due and await _has_pgvector(node, index):
            await alone(node, field, "offload", partial(_follow, node, field))


async def keep_within_memory(node: Node) -> None:
    for index in node.residence:
        if node.residence.is_too_large(index.units) or index.offloaded:
            await node.residence.note_offload(index)
            index.trim(node.residence.limit)
    node.residence.make_room()


async def _has_pgvector(node: Node, index: FieldIndex) -> bool:
    if not node.has_pgvector:  # It may be installed later.
        was_asked, node.has_pgvector = node.has_pgvector is not None, await candidates.enable(node.store.database)
        if not (node.has_pgvector or was_asked):
            logger.warning(
                "Field %s is over the memory limit, and without pgvector 0.8 stays in memory", index.db.field
            )
    return node.has_pgvector


async def _follow(node: Node, field: str) -> None:
    embedding, store, db = node.embedding, node.store, node.store.read(field)
    assert embedding
    state = await candidates.state(db)
    if state is None or state.model != embedding.name:
        logger.info("Field %s is over the memory limit, so it is being indexed with pgvector", field)
        state = Offload(embedding.name, 8 * ((embedding.embedder.width + 7) // 8), START, ready=False)
        await store.write(field, partial(candidates.create, state))
    while True:
        events = await log.following(db, state.through, _PAGE)
        stored = await units.readable(db, [unit_id for event in events for unit_id in units_to_load(event)])
        pieces = [piece for each in stored.values() for piece in _pieces(embedding, each)]
        await candidates.add(store.database, field, state.bits, pieces)
        state = state._replace(through=events[-1] if events else state.through)
        if len(events) < _PAGE and not state.ready:
            await candidates.build(store.database, field)
            state = state._replace(ready=True)
            logger.info("Field %s takes its candidates from pgvector", field)
        await store.write(field, partial(candidates.save, state))
        if len(events) < _PAGE:
            return


def _pieces(embedding: Embedding, stored: StoredUnit) -> list[Piece]:
    unit = stored.unit
    if stored.label.stays_in_memory:
        return []
    signs: list[bytes | None] = [None]
    if stored.embedder == embedding.name:
        signs = [each.tobytes() for each in np.packbits(embedding.unpack(stored.vectors)[1:] > 0, axis=1)]
    terms = set(terms_of_unit(unit))
    return [Piece(unit.id, unit.source.session_id, each, () if place else terms) for place, each in enumerate(signs)]
