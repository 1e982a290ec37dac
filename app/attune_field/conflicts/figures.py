"""The values that a sentence states, with their bounds. A number that only names something is not one of them."""

import re

from attune_field.conflicts.dates import dates
from attune_field.conflicts.quantities import quantities
from attune_field.conflicts.values import Value, bounded
from attune_field.conflicts.vocabulary import FUNCTION_WORDS, SETTINGS

_MOST_VALUES = 12

_WORD_BEFORE = re.compile(r"([A-Za-z]+) $")
_A_PLURAL_FOLLOWS = re.compile(r"(?: [a-z]+)? [a-z]+s\b(?<! is)(?<! was)(?<! has)")
_LOOKS_LIKE_A_VERB = re.compile(
    r"[a-z]+[^su]s|[A-Za-z]+ed|(?i:ran|took|cost|need|run|keep|hit|got|saw|sold|won|last|hire)"
)


def figures(sentence: str) -> tuple[Value, ...]:
    # Where two readings start together the longer wins ("2000 MB"), and a date wins a tie ("2000").
    readings = sorted([*dates(sentence), *quantities(sentence)], key=lambda value: (value.start, -value.end))
    values: list[Value] = []
    for value in readings:
        since = values[-1].end if values else 0
        if value.start >= since and not _is_a_label(value, sentence):
            values.append(bounded(value, sentence, since))
    return tuple(values[:_MOST_VALUES])


def _is_a_label(value: Value, sentence: str) -> bool:
    """As in "ticket 12", and unlike "employs 12" or "about 12 tickets"."""
    if value.dimension != "count" or not value.text.isdigit():
        return False
    before = _WORD_BEFORE.search(sentence[max(0, value.start - 30) : value.start])
    if before is None or before[1].lower() in FUNCTION_WORDS:
        return False
    if before[1].lower() in SETTINGS:
        return len(before[0]) == value.start
    if before[1].islower() and _A_PLURAL_FOLLOWS.match(sentence, value.end):
        return False
    is_bound = bounded(value, sentence, 0).side is not None
    return not (is_bound or _LOOKS_LIKE_A_VERB.fullmatch(before[1]))
