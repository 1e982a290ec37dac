"""Shorten a text by keeping whole sentences of it. Nothing is reworded, so nothing is made up."""

import re
from collections import Counter
from collections.abc import Collection

from attune_field.index.terms import terms
from attune_field.models.pieces import sentences
from attune_field.ranking.passages import folded, passages, stems_of
from attune_field.ranking.qualifiers import bound_to, is_negated
from attune_field.ranking.tokens import CHARACTERS_PER_TOKEN, estimate_tokens

GAP = "…"

_GAP_TOKENS = estimate_tokens(f" {GAP}")
_LONGEST_SENTENCE = 320
_MISSES = 8
"""After this many sentences that did not fit, the summary counts as full."""
# A longer sentence is cut after a clause, or failing that after a word, or failing that anywhere.
_CLAUSE = re.compile(r".{1,160}$|.{40,160}(?:[,;:] |[\uff0c\uff1b\u3001])|.{40,160}\s|.{160}", re.DOTALL)
_ends_in_abbreviation = re.compile(
    r"\b(?:[A-Z]|e\.g|i\.e|vs|cf|approx|Dr|Mrs?|Ms|Prof|St|No|Fig|Inc|Ltd|Co|Corp)\.$"
).search
_has_number = re.compile(r"\d").search


def summarise(text: str, wanted: Collection[str], tokens: int) -> str | None:
    """The most telling sentences that fit, in their order and with gaps marked. None if not one fits."""
    return text if _fits(text, tokens) else _extract(text, wanted, tokens, insist=False)


def abstract(text: str, wanted: Collection[str], tokens: int) -> str:
    """The same, but with the most telling sentence and whatever qualifies it even if they do not fit."""
    return text if _fits(text, tokens) else _extract(text, wanted, tokens, insist=True) or GAP


def _fits(text: str, tokens: int) -> bool:
    return len(text) <= CHARACTERS_PER_TOKEN * tokens and estimate_tokens(text) <= tokens


def _extract(text: str, wanted: Collection[str], tokens: int, *, insist: bool) -> str | None:
    stems = stems_of(wanted)
    parts = _parts(text, stems, tokens)
    kept: set[int] = set()
    room, misses = tokens - _GAP_TOKENS, 0
    for place in _by_merit(parts, wanted, stems):
        new = {each for each in bound_to(parts, place) - kept if parts[each] != GAP}
        cost = sum(estimate_tokens(f" {parts[each]}") for each in new) + _GAP_TOKENS * _more_gaps(len(parts), kept, new)
        if cost <= room or (insist and not kept):
            kept |= new
            room -= cost
        elif kept and (misses := misses + 1) == _MISSES:
            break
    return _joined(parts, kept) if kept else None


def _more_gaps(count: int, kept: set[int], new: set[int]) -> int:
    """Keeping a part splits the gap that it was in, shortens it, or closes it."""
    sides = [
        # Parts are taken from left to right, so a new one on the right is still missing.
        (place > 0 and place - 1 not in kept and place - 1 not in new) + (place + 1 < count and place + 1 not in kept)
        for place in new
    ]
    return sum(sides) - len(new)


def _parts(text: str, stems: list[str], tokens: int) -> list[str]:
    """Sentences, or the clauses of long ones. A GAP stands for each stretch that was not read."""
    parts: list[str] = []
    for start, end in passages(text, stems, max(200, CHARACTERS_PER_TOKEN * tokens)):
        for sentence in _whole_sentences(text[start:end]):
            clauses = _CLAUSE.findall(sentence) if len(sentence) > _LONGEST_SENTENCE else [sentence]
            parts += filter(None, map(str.strip, clauses))
        if end < len(text):
            parts.append(GAP)
    return parts


def _whole_sentences(text: str) -> list[str]:
    whole: list[str] = []
    for sentence in sentences(text):
        if whole and _ends_in_abbreviation(whole[-1][-8:]):
            whole[-1] += f" {sentence}"
        else:
            whole.append(sentence)
    return whole


def _by_merit(parts: list[str], wanted: Collection[str], stems: list[str]) -> list[int]:
    """Wanted terms come first, the rarer the better. Then numbers, negations and the opening. No repeats."""
    places = {part: place for place, part in reversed(list(enumerate(parts))) if part != GAP}
    found = {part: _wanted_in(part, wanted, stems) for part in places}
    spread = Counter(term for part in parts for term in found.get(part, ()))

    def merit(part: str) -> tuple[float, int]:
        relevance = sum(1 + 1 / spread[term] for term in found[part])
        substance = 0.3 * bool(_has_number(part)) + 0.3 * bool(is_negated(part)) + 0.4 * (places[part] == 0)
        return relevance + substance, -places[part]

    return [places[part] for part in sorted(places, key=merit, reverse=True)]


def _wanted_in(part: str, wanted: Collection[str], stems: list[str]) -> list[str]:
    # Most parts have none, and looking for stems is far cheaper than stemming.
    return sorted(set(terms(part)).intersection(wanted)) if any(map(folded(part).__contains__, stems)) else []


def _joined(parts: list[str], kept: set[int]) -> str:
    shown: list[str] = []
    for place, part in enumerate(parts):
        if place in kept:
            shown.append(part)
        elif shown[-1:] != [GAP]:
            shown.append(GAP)
    return " ".join(shown)
