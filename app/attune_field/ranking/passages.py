"""Find the stretches of a long text that are worth reading closely. Reading 64 KiB closely takes 20 ms."""

import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import accumulate, islice

_BLOCK = 200
"""Mentions are tallied in blocks of this many characters."""
_MENTIONS = 8
"""A term that comes more often than this says little about where to look."""
_STEMS = 48
_DISTINCT = 5
"""A stem of this length counts even inside a word, as "timeout" does in "readTimeout"."""
_REACH = 800
"""How far a passage grows to get to a break."""
_BREAKS = ("\n\n", ". ", ".\n", "\u3002", "\n", " ")

Span = tuple[int, int]


def folded(text: str) -> str:
    """The text as search terms spell it: "Straße" as "strasse", and "4,200" as "4200"."""
    return unicodedata.normalize("NFKC", text).casefold().replace(",", "")


def stems_of(terms: Collection[str]) -> list[str]:
    """What a folded text must contain to have each term. The stem of "retry" is "retri", so that is cut to "retr"."""
    stems = {term.removesuffix("i").removesuffix("e") if len(term) > 3 else term for term in terms}
    return sorted(stems, key=lambda stem: (-len(stem), stem))[:_STEMS]


def passages(text: str, stems: Collection[str], length: int) -> list[Span]:
    """The opening `length` characters, and about as many again around the rarest mentions. In order, and apart."""
    if len(text) <= 2 * length + 4 * _REACH:
        return [(0, len(text))]
    blocks = _richest_blocks(text, stems)[: 2 + length // _BLOCK]
    spans = [(0, _next_break(text, length))]
    for block in sorted(blocks):
        # A block more at the end, since a sentence may be taken back by the next.
        start, end = _last_break(text, block * _BLOCK), _next_break(text, (block + 2) * _BLOCK)
        if start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _richest_blocks(text: str, stems: Collection[str]) -> list[int]:
    if not stems:
        return []
    # Block by block, since folding changes lengths.
    blocks = [folded(text[start : start + _BLOCK]) for start in range(0, len(text), _BLOCK)]
    whole, ends = "".join(blocks), list(accumulate(map(len, blocks)))
    riches: defaultdict[int, float] = defaultdict(float)
    for stem in stems:
        found = list(islice(_mentions(whole, stem), _MENTIONS))
        for block in {bisect(ends, position) for position in found}:
            riches[block] += 1 / len(found)
    return sorted(riches, key=lambda block: (-riches[block], block))


def _mentions(text: str, stem: str) -> Iterator[int]:
    position = -1
    for _ in range(4 * _MENTIONS):
        if (position := text.find(stem, position + 1)) < 0:
            return
        if len(stem) >= _DISTINCT or not (position and "a" <= text[position - 1] <= "z"):
            yield position


def _last_break(text: str, position: int) -> int:
    for mark in _BREAKS:
        if (found := text.rfind(mark, max(0, position - _REACH), position)) >= 0:
            return found + len(mark)
    return position


def _next_break(text: str, position: int) -> int:
    if position + _BLOCK >= len(text):
        return len(text)
    for mark in _BREAKS:
        if (found := text.find(mark, position, position + _REACH)) >= 0:
            return found + len(mark)
    return position
