"""What a part of a text cannot be quoted without, because it would then say something else."""

import re
from collections.abc import Sequence

_REACH = 3
"""In a sentence of many parts, or a list without full stops, how many parts away a qualifier still binds."""

_NEGATION = (
    r"n['\u2019]t\b|\b(?:no|not|never|none|nobody|nothing|neither|nor|cannot|without|avoid|forbidden|prohibited"
    r"|false|untrue|wrong|incorrect|denie[sd]|disproved|ruled out|nicht|kein\w*|nie|pas|jamais|nunca|não|non"
    r"|\u043d\u0435|\u043d\u0435\u0442)\b|[不没沒未无無非勿禁别]|ない|ません|않|없"
)
_CONDITION = r"\b(?:if|unless|until|only|except|but|provided|assuming|whether)\b|如果|只有|但"

is_negated = re.compile(_NEGATION, re.IGNORECASE).search
_qualifies = re.compile(f"{_NEGATION}|{_CONDITION}", re.IGNORECASE).search
_objects = re.compile(
    r"(?:but|however|yet|except|unless|only|not|no|actually|in fact|correction|instead)\b|但|不过|然而|しかし",
    re.IGNORECASE,
).match
_refers_back = re.compile(r"(?:that|this|it|these|those|they|which)\b|[这那]", re.IGNORECASE).match
_refutes = re.compile(
    r"\b(?:rul\w+ (?:that |this |it )?out|disprov\w+|refut\w+|turned out|red herring"
    r"|the (?:real|actual) \w+ (?:is|was))\b",
    re.IGNORECASE,
).search
_is_item = re.compile(r"[-*\u2022]\s|\d+[.)]").match
_is_finished = re.compile(r"[.!?\u3002\uff01\uff1f][\"')\]\u201d]*$").search


def bound_to(parts: Sequence[str], place: int) -> set[int]:
    """The places of the parts that must be kept if this one is, itself included."""
    first, last = _sentence_around(parts, place)
    near = {first, last, *range(max(first, place - _REACH), min(last, place + _REACH) + 1)}
    bound = {place, *(other for other in near if other != place and _qualifies(parts[other]))}
    if (heading := _heading_of(parts, first)) is not None and _qualifies(parts[heading]):
        bound.add(heading)
    if last + 1 < len(parts) and _takes_back(parts[last + 1]):
        bound.add(last + 1)
    if place and place == first and _takes_back(parts[place]):
        bound.add(place - 1)  # Else it would seem to take back whatever was kept before it.
    return bound


def _sentence_around(parts: Sequence[str], place: int) -> tuple[int, int]:
    first = last = place
    while first > max(0, place - 4 * _REACH) and not _ends_sentence(parts[first - 1]):
        first -= 1
    while last < min(len(parts) - 1, place + 4 * _REACH) and not _ends_sentence(parts[last]):
        last += 1
    return first, last


def _ends_sentence(part: str) -> bool:
    return bool(_is_finished(part[-4:]))


def _heading_of(parts: Sequence[str], place: int) -> int | None:
    """Such as "Never do these:" above a list."""
    for above in range(place - 1, max(-1, place - 50), -1):
        if parts[above].endswith((":", "\uff1a")) or parts[above].startswith("#"):
            return above
        if not any(map(_is_item, parts[max(0, above - 1) : above + 1])):
            return None
    return None


def _takes_back(part: str) -> bool:
    return bool(_objects(part) or (_refers_back(part) and is_negated(part)) or _refutes(part))
