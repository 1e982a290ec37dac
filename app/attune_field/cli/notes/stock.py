"""Which notes a field has already. The field itself is the record of that, so it holds on any day and any machine."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from attune_field.cli.notes.reading import Note
from attune_field.security.scrubbing import mask_credentials, scrub_pii
from attune_protocol.units import MemoryUnit

_BY_A_MODEL = re.compile(r"\[(?:NAME|ADDRESS)\]")
"""What the Field may have taken out with a model of names, which this machine does not run."""
_A_NAME = r".{1,60}?"


def missing(notes: Sequence[Note], units: Iterable[MemoryUnit]) -> list[Note]:
    """A note is known by its text and its date. Each unit stands for one, so a file's own repeats are kept."""
    held, nameless = Counter[bytes](), defaultdict[datetime | None, dict[bytes, re.Pattern[str]]](dict)
    has_sensitive = False
    for unit in units:
        held[key := _key(unit.content, unit.occurred_at)] += 1
        if unit.classification == "SENSITIVE":
            has_sensitive = True
            if _BY_A_MODEL.search(unit.content):
                nameless[unit.occurred_at][key] = _pattern(unit.content)

    def take(key: bytes) -> bool:
        if found := held[key] > 0:
            held[key] -= 1
        return found

    # Each way is tried on all the notes before a looser one, or a new note could take the unit of an old one.
    left = [(note, note.payload.content, note.payload.occurred_at) for note in notes]
    for clean in (None, mask_credentials, *([scrub_pii] if has_sensitive else [])):
        left = [(note, clean(text).value if clean else text, at) for note, text, at in left]
        left = [(note, text, at) for note, text, at in left if not take(_key(text, at))]
    return [
        note
        for note, text, at in ((note, _plain(text), at) for note, text, at in left)
        if not any(held[key] and each.fullmatch(text) and take(key) for key, each in nameless[at].items())
    ]


def _pattern(scrubbed: str) -> re.Pattern[str]:
    """In atomic groups, or a long list of names would take for ever to fail."""
    first, *middle, last = map(re.escape, _BY_A_MODEL.split(_plain(scrubbed)))
    return re.compile(first + "".join(f"(?>{_A_NAME}{each})" for each in middle) + _A_NAME + last)


def _plain(text: str) -> str:
    """An editor may wrap lines anew, or compose accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _key(text: str, at: datetime | None) -> bytes:
    return hashlib.sha256(f"{at and at.timestamp()} {_plain(text)}".encode()).digest()
