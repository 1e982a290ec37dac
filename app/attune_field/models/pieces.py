"""Cut text into sentences, and into pieces short enough for one vector to stand for each."""

import re
import textwrap

PIECE_LENGTH = 400

_BOUNDARY = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[\u3002\uff01\uff1f])|\n")


def sentences(text: str) -> list[str]:
    return [sentence for part in _BOUNDARY.split(text) if (sentence := part.strip())]


def pieces(text: str) -> list[str]:
    """Whole sentences where they fit."""
    if len(text) <= PIECE_LENGTH:
        return [text]
    found: list[str] = []
    for sentence in sentences(text):
        for part in textwrap.wrap(sentence, PIECE_LENGTH) if len(sentence) > PIECE_LENGTH else [sentence]:
            if found and len(found[-1]) + len(part) < PIECE_LENGTH:
                found[-1] += f" {part}"
            else:
                found.append(part)
    return found
