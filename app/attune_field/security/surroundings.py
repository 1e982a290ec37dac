"""What the words around a number say that it is."""

import re

# Digits inside a hash, a UUID, a version, a decimal or an id such as ORD-1234 are no number of their own.
ALONE_BEFORE = r"(?<![A-Za-z0-9_+$])(?<![A-Za-z0-9][-.])"
ALONE_AFTER = r"(?![A-Za-z0-9_%]|[-.]\d)"

_REACH = 60
_WORDS_IN_VIEW = 6
# A cue does not reach past the end of a sentence, a placeholder, or another number, which it may be about.
_BARRIER = re.compile(r"[a-z]{4}[.!?;]\s|[A-Z]\]|\d\d\d")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OTHER_THING = re.compile(
    r"\b(?:ids?|order|invoice|ticket|issue|build|job|run|version|release|commit|hash|checksum|seed|serial|sku|part|isbn"
    r"|imei|tracking|trace|offset|ports?|pid|sizes?|bytes|count|total|epoch|timestamp|time|ts|ref|reference|transaction"
    r"|layers|shape|dims)"
    r"(?: (?:number|no|is|was|of))*\Z"
)


class Surroundings:
    def __init__(self, text: str, key: str) -> None:
        self._text = text
        self._key = key[-_REACH:]

    def before(self, position: int) -> str:
        """The last few words, in lower case, with camelCase and snake_case taken apart. A JSON key comes first."""
        near = self._text[max(0, position - _REACH) : position]
        if position < _REACH:
            near = f"{self._key} {near}"
        return " ".join(_WORD.findall(_BARRIER.split(near)[-1])[-_WORDS_IN_VIEW:]).lower()


def is_of_something_else(words_before: str) -> bool:
    return bool(_OTHER_THING.search(words_before))
