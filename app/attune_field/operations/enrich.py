"""Embed the units that lack vectors of the current model: recorded while it failed, or before it was chosen."""

import logging
import time

from attune_field.models.embedding import Embedding
from attune_field.store import unchecked, units
from attune_field.store.store import Store
from attune_field.store.transaction import Transaction
from attune_field.store.units import StoredUnit

logger = logging.getLogger(__name__)

_PAGE = 64
_REPORT_SECONDS = 5


async def enrich(store: Store, embedding: Embedding, field: str, *, check_again: bool) -> None:
    db = store.read(field)
    total = await units.count_unembedded(db, embedding.name)
    after, done, report_at = 0, 0, 0.0
    while total and (page := await units.unembedded(db, embedding.name, after, _PAGE)):
        if time.monotonic() >= report_at:
            logger.info("Embedding the units of field %s: %d of %d done", field, done, total)
            report_at = time.monotonic() + _REPORT_SECONDS
        if not (vectors := await _embed(embedding, page)):
            return
        # By keyword alone, their check for conflicts may have missed some.
        again = [each.unit.id for each in page if check_again and not each.embedder and each.unit.id in vectors]
        await _save(store, field, embedding.name, vectors, again)
        after, done = page[-1].position, done + len(vectors)
    if done:
        logger.info("Embedded %d units of field %s", done, field)


async def _embed(embedding: Embedding, page: list[StoredUnit]) -> dict[str, bytes]:
    if together := await embedding.of_units([stored.unit for stored in page]):
        return {stored.unit.id: vectors for stored, vectors in zip(page, together, strict=True)}
    # One unit that the model cannot take must not hold up the others.
    return {stored.unit.id: alone[0] for stored in page if (alone := await embedding.of_units([stored.unit]))}


async def _save(store: Store, field: str, model: str, vectors: dict[str, bytes], unchecked_ids: list[str]) -> None:
    async def work(tx: Transaction) -> None:
        for unit_id, stored in (await units.by_ids(tx, vectors)).items():  # Its class may have changed.
            await units.set_vectors(tx, stored.unit, model, vectors[unit_id])
        tx.log("memory.enriched", units=list(vectors), embedder=model)
        for unit_id in unchecked_ids:
            unchecked.add(tx, unit_id)

    await store.write(field, work)
