"""Read a text as claims: a sentence each, with its words, names and values."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cachetools import LRUCache, cached

from attune_field.conflicts.figures import figures
from attune_field.conflicts.values import Value
from attune_field.conflicts.vocabulary import ATTRIBUTIONS, BOUNDS, DENIALS, FUNCTION_WORDS, HEDGES, PERIODS, stem
from attune_field.models.pieces import sentences

MOST_CLAIMS = 40
LONGEST_CLAIM = 400
_CLAIMS_REMEMBERED = 20_000
_IDLE_BESIDE_A_BOUND = FUNCTION_WORDS | BOUNDS

_WORD = re.compile(r"[^\W_]+(?:(?:[_.']|-(?=[0-9]))[^\W_]+)*")
_SWITCHED_ON = re.compile(
    r"\b(?:is|are|was|were|be|stays?|remains?|left|turn\w*|switch\w*) on\b(?! the| an? )|\bon\W*$"
)
_ABBREVIATED = re.compile(r"\b(?:[A-Z]|Dr|Mrs?|Ms|St|Jr|Inc|Ltd|Co|No|vs|approx|e\.g|i\.e) ?\.$")
_REFERS_BACK = re.compile(r"(?:It|Its|They|Their|He|She|His|Her|This|That)\b")
_DEPENDENT = re.compile(
    r"(?:(?:This|That)(?! (?:week|month|quarter|year|sprint))|These|Those|Such|It|They|However|Otherwise|Instead|Also"
    r"|Thus|Then|So|But|And|Note|Here|In (?:this|that|the (?:first|second|former|latter)))\b"
)
_CAPITAL_OR_DIGIT = re.compile(r"[A-Z0-9]")
_OF_SOME_CASES = ("Some ", "Sometimes ", "Another ", "Other ", "Others ")
_HOLDS_A_POST = re.compile(r"\w+ (?:is (?:the|our)|owns|leads|manages) ")
_HABIT = re.compile(r"\bused to (?:be|have)\b")


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    text: str
    words: dict[str, str]
    """The stems that carry its meaning, in order, each with its spelling. Values are not among them."""
    names: frozenset[str]
    """Those of the words that are capitalised, or hold a digit."""
    values: tuple[Value, ...]
    periods: frozenset[str]
    is_denial: bool
    is_hedged: bool
    is_attribution: bool
    is_dependent: bool
    """It opens with a word that points at some other sentence, so alone it says little."""


@cached(
    LRUCache(_CLAIMS_REMEMBERED, getsizeof=lambda found: len(found) + 1),
    key=lambda text: (len(text), hash(text)),  # Not the text, which can be far longer than its claims.
    lock=threading.Lock(),
)
def claims(text: str) -> tuple[Claim, ...]:
    """The first of a long text's claims only, so that no text costs much."""
    plain = unicodedata.normalize("NFC", text[: MOST_CLAIMS * LONGEST_CLAIM]).replace("\u2019", "'")
    statements = (each for each in _statements(re.sub(r"[`*]", "", plain)) if not each.endswith("?"))
    return tuple(claim(statement[:LONGEST_CLAIM]) for statement in islice(statements, MOST_CLAIMS))


def claim(sentence: str) -> Claim:
    values = figures(sentence)
    rest = sentence
    for value in values:
        rest = f"{rest[: value.start]}{' ' * len(value.text)}{rest[value.end :]}"

    idle = _IDLE_BESIDE_A_BOUND if any(value.side for value in values) else FUNCTION_WORDS
    words: dict[str, str] = {}
    names, lowered, denials = set(), set(), 0
    for spelling in _WORD.findall(rest):
        word = spelling.lower().removesuffix("'s")
        lowered.add(word)
        if word in DENIALS or word.endswith("n't"):
            denials += 1
        elif word not in idle or (word == "on" and _SWITCHED_ON.search(sentence)):
            if _is_name(spelling, opens=sentence.startswith(spelling) and not _HOLDS_A_POST.match(sentence)):
                names.add(stem(word))
            words.setdefault(stem(word), spelling)
    denials -= any(value.is_denied for value in values)
    return Claim(
        sentence,
        words,
        frozenset(names),
        values,
        periods=frozenset(lowered & PERIODS | set(_HABIT.findall(sentence))),
        is_denial=denials > 0,
        is_hedged=not lowered.isdisjoint(HEDGES) or sentence.startswith(_OF_SOME_CASES),
        is_attribution=not lowered.isdisjoint(ATTRIBUTIONS),
        is_dependent=bool(_DEPENDENT.match(sentence)),
    )


def _is_name(spelling: str, *, opens: bool) -> bool:
    return bool(_CAPITAL_OR_DIGIT.search(spelling, 1 if opens else 0)) and not spelling.startswith("I'")


def _statements(text: str) -> Iterator[str]:
    """Sentences, but one that leans on the one before it stays with it."""
    held = ""
    for sentence in sentences(text):
        leans = _ABBREVIATED.search(held[-10:]) or _REFERS_BACK.match(sentence)
        if held and leans and len(held) + len(sentence) < LONGEST_CLAIM:
            held += f" {sentence}"
            continue
        if held:
            yield held
        held = sentence
    if held:
        yield held
