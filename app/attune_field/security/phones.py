"""Find phone numbers. Digits are not enough: it takes a country code, the North American form, or a word for it."""

import re
from collections.abc import Iterator

import phonenumbers

from attune_field.security.rewriting import Span
from attune_field.security.surroundings import ALONE_AFTER, ALONE_BEFORE, Surroundings, is_of_something_else

_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6})?"
_NORTH_AMERICAN = re.compile(
    rf"{ALONE_BEFORE}(?:(?:\+|00)?1[-. ]?)?(?:\(\d{{3}}\)[- ]?\d{{3}}[-. ]"
    rf"|[2-9]\d\d([-.])\d{{3}}\1|123-\d{{3}}-)\d{{4}}"
    rf"{_EXTENSION}{ALONE_AFTER}",
    re.ASCII,
)
_NUMBER = re.compile(
    rf"{ALONE_BEFORE}(?P<number>\+?(?:\(\+?\d{{1,5}}\) ?)?\d{{1,15}}+"
    rf"(?:(?:[-. \xa0]| ?\(\d{{1,5}}\)[- ]?)\d{{1,12}}+){{0,6}})"
    rf"{_EXTENSION}{ALONE_AFTER}(?!:\d)",
    re.ASCII,
)
_OTHER_FORM = re.compile(
    r"(?:19|20)\d\d([-.])[01]?\d\1[0-3]?\d(?: .*)?|[0-3]?\d([-.])[0-3]?\d\2(?:19|20)\d\d(?: .*)?"  # a date
    r"|(?:19|20)\d\d[- ](?:19|20)\d\d"  # two years
    r"|20\d{6}-\d{6}"  # a time
    r"|\d{1,3}(?:\.\d{1,3}){3}|\+?\d+\.\d+|(?:0|[1-9]\d{0,2})(?:\.\d+){2,3}"  # an address, a decimal, a version
    r"|\+?\d{1,3}(?:[ .]000)+|\+?[1-9]\d*0{5}"  # a round amount
)
_EPOCH = re.compile(r"1\d{9}(?:\d{3})?")
_UNIT_AFTER = re.compile(
    r" ?(?:[kmgt]i?b|bytes|[mnµ]?s|seconds|times|rows|users|requests|tokens|calls|messages|usd|eur)\b", re.I
)

_LABELS = "(?:tele|cell)?phones?|tel|mobile|cell|fax|whatsapp|landline|hotline|msisdn"
_LABEL_BEFORE = re.compile(rf"\b(?:{_LABELS})(?: (?:numbers?|no|is|was|at|on|to|now|changed))*\Z")
_PHONE_NEAR = re.compile(r"\b(?:(?:tele)?phone|caller id|any time)\b")
# These have other senses in engineering, so the number must also be grouped or valid.
_VERBS = "call(?:ed|ing)?|ring|dial|text(?:ed)?|sms|reach(?:ed|able)?|contact(?:ed)?|answer(?:s|ing)?|messages?"
_HINT_BEFORE = re.compile(
    rf"\b(?:{_LABELS}|{_VERBS})"
    r"(?: (?!\w+ed (?:at|on|to)\Z)\w+){0,3} (?:at|on|to)\Z"
    r"|\b(?:call|ring|dial|text|contact|desk|office|home|work|(?:my|his|her|their) number(?: is)?)\Z"
)
_LABEL_AFTER = re.compile(rf"[- ]\(?(?:{_LABELS}|office|home|work)\b(?! \w)", re.IGNORECASE)
_REGIONS = ("US", "GB")


def phones(text: str, around: Surroundings) -> Iterator[Span]:
    for match in _NORTH_AMERICAN.finditer(text):
        before = around.before(match.start())
        is_other = is_of_something_else(before) and not _PHONE_NEAR.search(before)
        if "(" in match[0] or not (is_other or _UNIT_AFTER.match(text, match.end())):
            yield Span(*match.span(), "phone")
    for match in _NUMBER.finditer(text):
        number = match["number"]
        if len(number) < 7 or _OTHER_FORM.fullmatch(number) or _UNIT_AFTER.match(text, match.end()):
            continue
        if international := _international(number):
            yield Span(
                match.start(), match.end() if international == number else match.start() + len(international), "phone"
            )
        elif _is_called_one(
            number, around.before(match.start()), labelled_after=bool(_LABEL_AFTER.match(text, match.end()))
        ):
            yield Span(*match.span(), "phone")


def _international(number: str) -> str | None:
    """As much of it as has a length that its country allows. What follows a space may be another number."""
    while number.startswith(("+", "(+")) and len(number) > 8:
        if phonenumbers.is_possible_number_string(number, "ZZ"):
            return number
        number = number.rpartition(" ")[0]
    return None


def _is_called_one(number: str, before: str, *, labelled_after: bool) -> bool:
    if not 7 <= sum(map(str.isdigit, number)) <= 15 or _EPOCH.fullmatch(number):
        return False
    if _LABEL_BEFORE.search(before):
        return True
    if is_of_something_else(before) or not (labelled_after or _HINT_BEFORE.search(before)):
        return False
    return not number.isdigit() or any(_is_valid(number, region) for region in _REGIONS)


def _is_valid(number: str, region: str) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False
