"""In a field that is offloaded, bring into memory the units that may matter, so that the one ranker can judge them."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import accumulate, combinations

import numpy as np

from attune_field.index.column import Mask, Rows
from attune_field.index.follower import FieldIndex
from attune_field.index.space import NO_ROW, Space
from attune_field.models.embedder import Vectors
from attune_field.node import Node
from attune_field.operations.outlook import Outlook
from attune_field.ranking.match import Matcher
from attune_field.ranking.need import Need
from attune_field.ranking.scene import neighbours_of
from attune_field.ranking.shortlist import narrower, rules
from attune_field.ranking.view import View
from attune_field.store import candidates
from attune_field.store.candidates import Within

_WHOLE = 200
"""Up to so many units are all brought."""
_IN_ORDER = 1000
_BY_MEANING = 80
_BY_KEYWORD = 40
_SEEDS = 20
_READ_EXACTLY = 20_000
_NAMED = 10_000
_WIDEST = 8
_POSTINGS = 1500
"""How many rows a search by keyword should have to read."""
_PROBES = 6


async def gather(
    node: Node, look: Callable[[], Outlook], need: Need, wanted: Callable[[View], Mask], count: int
) -> None:
    """`wanted` is what is in scope, and `count` how many of those are to be given. A view outlasts no `await`."""
    first = look()
    index, spaces = first.index, [view.space for view in first.views]

    def view_of(space: Space) -> View:
        return next(view for view in look().views if view.space is space)

    for space in (each for each in spaces if each.is_offloaded):
        rows = np.flatnonzero(asked := wanted(view := view_of(space)))
        own = np.array([row for row, _ in space.latest_terms.get(need.agent_id, ())], np.intp)
        if len(rows) <= max(_WHOLE, count):
            await index.bring(space, np.concatenate([own, rows, _context(view, rows)]))
            continue
        picked = [np.flatnonzero(each)[-_WHOLE // 2 :] for each in narrower(need, view, asked)]
        picked += [own, rows[-count:], rules(need, view, asked)[-_SEEDS:]]
        leading = need.topics[:1] if need.hint else need.topics
        vectors = None if need.vectors is None else need.vectors[: len(leading)]
        found = await _near(node, index, space, vectors, [term for each in leading for term in each.words], count, rows)
        await index.bring(space, np.concatenate([found, *picked]))

        view = view_of(space)
        found = found[view.live[found]]
        seeds = found[np.argsort(Matcher(need, view).fit(found))[-_SEEDS:]]
        await index.bring(space, np.concatenate([_context(view, seeds), _repeats(space, found, wanted(view))]))


async def gather_oldest(index: FieldIndex, views: Sequence[View], wanted: Callable[[View], Mask]) -> None:
    """For catching up, which goes no further in one call than what is in memory."""
    firsts = [(view, np.flatnonzero(wanted(view))[:_IN_ORDER]) for view in views]
    for space, rows in [(view.space, np.concatenate([rows, _context(view, rows)])) for view, rows in firsts]:
        await index.bring(space, rows)


async def gather_rivals(
    node: Node, index: FieldIndex, spaces: Sequence[Space], vectors: Vectors | None, terms: Sequence[str]
) -> None:
    for space in (each for each in spaces if each.is_offloaded):
        whole = len(space) <= _WHOLE
        await index.bring(space, np.arange(len(space)) if whole else await _near(node, index, space, vectors, terms, 0))


async def _near(
    node: Node,
    index: FieldIndex,
    space: Space,
    vectors: Vectors | None,
    terms: Sequence[str],
    least: int,
    among: Rows | None = None,
) -> Rows:
    """What pgvector and full-text search offer. Who may see it is decided in memory, as ever."""
    ids, widening = None, 1
    if among is not None and 2 * len(among) < len(space):  # Else what is out of scope would take the places.
        if len(among) <= _NAMED:
            ids = [space.ids[row] for row in among.tolist()]
        else:
            widening = min(len(space) // len(among), _WIDEST)
    within = Within(space.labels[0].session_id, ids)
    holders = {term: max(space.keywords.holders(term), 1) for term in terms}  # Only PUBLIC units are counted.
    weights = {term: np.log1p(len(space) / count) for term, count in holders.items()}
    searches = [candidates.matching(index.db, within, _groups(holders), weights, max(widening * _BY_KEYWORD, least))]
    if vectors is not None:
        signs = [each.tobytes() for each in np.packbits(vectors[:_PROBES] > 0, axis=1)]
        count = max(widening * 2 * _BY_MEANING // (len(signs) + 1), least)
        exact = ids is not None or len(space) <= _READ_EXACTLY
        searches.append(candidates.nearest(node.store.database, index.db.field, within, signs, count, exact=exact))
    found = {space.rows.get(unit_id, NO_ROW) for some in await asyncio.gather(*searches) for unit_id in some}
    return np.array(sorted(found - {NO_ROW}), np.intp)


def _groups(holders: dict[str, int]) -> list[Sequence[str]]:
    """A rare term is searched for alone, and the rarest of the others in pairs."""
    terms = sorted(holders, key=holders.__getitem__)
    rare = sum(total <= _POSTINGS for total in accumulate(holders[term] for term in terms))
    common = terms[rare : rare + 3]
    return [*([term] for term in terms[:rare]), *combinations(common, min(2, len(common)) or 1)]


def _context(view: View, rows: Rows) -> Rows:
    around = neighbours_of(view, rows)
    return np.concatenate([around[around != NO_ROW], view.space.links.ties(view.mask_of(rows), view.live).far[:_WHOLE]])


def _repeats(space: Space, rows: Rows, asked: Mask) -> Rows:
    """The newest of a set of true repeats stands for it, so that is the one to have."""
    originals = np.unique(space.original.values[rows[space.repeated.values[rows]]])
    copies = np.flatnonzero(asked & np.isin(space.original.values, originals))[::-1] if len(originals) else rows[:0]
    newest: Rows = copies[np.unique(space.original.values[copies], return_index=True)[1]]
    return newest
