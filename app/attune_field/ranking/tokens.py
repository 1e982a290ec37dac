"""Estimate how many tokens a text takes, erring high. The Field does not know which model will read it."""

import math
import string

CHARACTERS_PER_TOKEN = 4
"""No text is estimated to be cheaper than this, so a length alone can rule one out."""

_LONG_WORD = b"a" * 7
_TOKENS_PER_WIDE_BYTE = 0.75


def _mask(characters: str) -> bytes:
    """A table that turns these characters into "a" and all else into spaces."""
    return bytes(ord("a" if chr(byte) in characters else " ") for byte in range(256))


_LOWER, _PUNCTUATION = _mask(string.ascii_lowercase), _mask(string.punctuation)
_SHAPES = bytes.maketrans(string.ascii_letters.encode(), b"a" * 26 + b"A" * 26)


def estimate_tokens(text: str) -> int:
    """Counts patterns in translated bytes, which is several times faster than a regular expression."""
    data = text.encode(errors="surrogatepass")
    wide_bytes = 0 if text.isascii() else len(data) - len(text.encode("ascii", "ignore"))
    lower, shapes = data.translate(_LOWER), data.translate(_SHAPES)

    words = (b" " + lower).count(b" a") + lower.count(_LONG_WORD)
    other_characters = len(data) - wide_bytes - lower.count(b"a")
    # A word takes in the space before it and its capital, and punctuation goes in pairs. Digits stay single.
    joined = sum(map(shapes.count, (b" a", b" A", b"Aa"))) + data.translate(_PUNCTUATION).count(b"aa")
    tokens = words + other_characters - joined + _TOKENS_PER_WIDE_BYTE * wide_bytes
    return math.ceil(max(tokens, len(text) / CHARACTERS_PER_TOKEN))
