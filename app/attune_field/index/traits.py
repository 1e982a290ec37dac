"""What can be told of a unit from the shape of its text."""

import calendar
import hashlib
import re
from enum import IntFlag

from attune_protocol.units import MemoryUnit

MONTHS = tuple("january february march april may june july august september october november december".split())  # noqa: SIM905

_CALENDAR = "|".join([*(month for month in MONTHS if month != "may"), *(day.lower() for day in calendar.day_name)])
_TIME = re.compile(
    rf"\b(?:{_CALENDAR}|yesterday|today|tonight|tomorrow|ago|recently|(?:19|20)\d\d|\d\d?:\d\d|q[1-4]"
    r"|(?:last|next|this|past) (?:night|morning|week|weekend|month|quarter|year|spring|summer|autumn|fall|winter))\b"
)
_READ = 2000


class Trait(IntFlag):
    ASKS = 1
    TELLS_TIME = 2


def traits_of(unit: MemoryUnit) -> int:
    text = unit.content[:_READ].lower()
    asks = unit.type == "question" or "?" in text or "\uff1f" in text
    return Trait.ASKS.value * asks + Trait.TELLS_TIME.value * bool(_TIME.search(text))


def repeat_key(unit: MemoryUnit) -> bytes:
    """Equal for true repeats alone: the same words about another task or another time are news."""
    said = (" ".join(unit.content.split()), unit.type, unit.mode, unit.intent.task_id, unit.occurred_at)
    return hashlib.blake2b(repr(said).encode(), digest_size=12).digest()
