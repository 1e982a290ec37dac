"""Shorten a unit by keeping whole sentences of it. Nothing is reworded, so nothing is made up."""

import textwrap
from collections.abc import Collection

from attune_field.index.terms import terms
from attune_field.models.pieces import PIECE_LENGTH, sentences
from attune_field.ranking.tokens import estimate_tokens

GAP = " … "


def summarise(content: str, wanted: Collection[str], tokens: int) -> str | None:
    """The sentences with the most of the wanted terms that fit, in their order. None if not one does."""
    parts = [part for sentence in sentences(content) for part in textwrap.wrap(sentence, PIECE_LENGTH)]
    kept = []
    for index in sorted(range(len(parts)), key=lambda index: -len(set(terms(parts[index])).intersection(wanted))):
        if (cost := estimate_tokens(parts[index] + GAP)) <= tokens:
            kept.append(index)
            tokens -= cost
    kept.sort()
    joints = (" " if index + 1 in kept or index + 1 == len(parts) else GAP for index in kept)
    return "".join(parts[index] + joint for index, joint in zip(kept, joints, strict=True)).strip() or None
