"""Find personal data: by its checksum where it has one, and otherwise by its form and the words around it."""

import re
from collections.abc import Iterator

from stdnum import iban, luhn
from stdnum.us import ssn

from attune_field.models.names import NameFinder
from attune_field.security.people import names_and_addresses
from attune_field.security.phones import phones
from attune_field.security.rewriting import Finder, Span
from attune_field.security.surroundings import ALONE_AFTER, ALONE_BEFORE, Surroundings, is_of_something_else

_DOMAIN = r"(?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24}+(?![\w@]|\(\))"
_EMAIL = re.compile(rf"(?<![\w.%+-])(?:\w{{1,3}}')?[\w.%+-]++@{_DOMAIN}")
_EMAIL_IN_URL = re.compile(rf"(?<==)(?:[\w.+-]|%2[Bb])++%40{_DOMAIN}")
_NO_MAILBOX = re.compile(
    r"(?:git|hg)@.*|.*@(?:\dx\.\w+|\d[\d.]*\.[a-z]+\d*|.*\.(?:service|socket|timer|local|internal))"
    r"|.*\.git@.*|.*@v\d+\.\d.*|.*\.(?:png|jpe?g|gif|svg|webp)|.*-.*@openssh\.com"
)
_LOGIN_BEFORE = re.compile(r"(?:://[^\s/@?]*|\b(?:ssh|ssh-copy-id|scp|sftp|rsync)(?: -\w(?: \S+)?)* )\Z")
_PATH_AFTER = re.compile(r":(?:[~/]|[\w.-]{1,64}(?:/|\.git\b))")

_CARD = re.compile(
    rf"{ALONE_BEFORE}(?:\d{{12,19}}|\d{{4}}([ -])(?:\d{{6}}\1\d{{4,5}}"
    rf"|\d{{4}}\1\d{{4}}\1\d{{1,4}}(?:\1\d{{3}})?)){ALONE_AFTER}",
    re.ASCII,
)
# Visa, Mastercard, Discover and UnionPay, JCB, American Express, Diners Club.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[3-7]|6[0245]|35)\d{14}|22[2-9]\d{13}|3[47]\d{13}|3[0689]\d{12}")
_CARD_CUE = re.compile(r"\b(?:cards?|cc|ccn|pan|visa|mastercard|maestro|amex|diners|jcb|credit|debit|creditcard)\b")
_TIMESTAMP = re.compile(r"[12]\d{12}|1\d{15}|1\d{18}|20\d{12}")

_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?:[ -][A-Z0-9]{4}){2,7}(?:[ -][A-Z0-9]{1,3})?)\b", re.I | re.A)
_IBAN_CUE = re.compile(r"\biban\b")

_SSN = re.compile(rf"{ALONE_BEFORE}\d{{3}}([- .]?)\d\d\1\d{{4}}{ALONE_AFTER}", re.ASCII)
_SSN_CUE = re.compile(r"\b(?:ssns?|social security|itin|taxpayer|tax id)\b")

_TYPESET_GAP = re.compile(r"(?<=[\d)])[\xa0\u2009\u202f\u2010-\u2013](?=\d)")
_DIGITS = re.compile(r"\d\d")


def pii_finder(names: NameFinder | None) -> Finder:
    def find(text: str, key: str) -> Iterator[Span]:
        if "@" in text:
            yield from _emails(text)
        if "%40" in text:
            yield from (Span(*match.span(), "email") for match in _EMAIL_IN_URL.finditer(text))
        if _DIGITS.search(text):
            plain = _TYPESET_GAP.sub(lambda gap: " " if gap[0].isspace() else "-", text)
            around = Surroundings(plain, key)
            for detector in (_ibans, _cards, _ssns, phones):
                yield from detector(plain, around)
        if names:
            yield from names_and_addresses(text, names)

    return find


def _emails(text: str) -> Iterator[Span]:
    for match in _EMAIL.finditer(text):
        start, end = match.span()
        is_login = _LOGIN_BEFORE.search(text, max(0, start - 80), start) or _PATH_AFTER.match(text, end)
        if not is_login and not _NO_MAILBOX.fullmatch(match[0]):
            yield Span(start, end, "email")


def _cards(text: str, around: Surroundings) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        start = match.start()
        before = around.before(start)
        # A fifth group may be the card's own, or its security code.
        for number in (match[0], match[0][:19]):
            digits = re.sub(r"\D", "", number)
            is_printed_as_one = " " in number and _ISSUED.fullmatch(digits)
            if (is_of_something_else(before) and not is_printed_as_one) or not luhn.is_valid(digits):
                continue
            # One number in ten passes Luhn, so it takes a word for a card or an issuer's prefix as well.
            if _ISSUED.fullmatch(digits) or (_CARD_CUE.search(before) and not _TIMESTAMP.fullmatch(number)):
                yield Span(start, match.end(), "card")
                break


def _ibans(text: str, around: Surroundings) -> Iterator[Span]:
    position = 0
    while match := _IBAN.search(text, position):
        start, position = match.start(), match.start() + 4
        if number := _valid_iban(match[0], named=bool(_IBAN_CUE.search(around.before(start)))):
            position = start + len(number)
            yield Span(start, position, "iban")


def _valid_iban(candidate: str, *, named: bool) -> str | None:
    """Short words that follow look like more groups, so groups are dropped until the checksum holds."""
    if not named and re.fullmatch("[0-9a-f]+", candidate):
        return None
    while len(candidate) >= 15:
        if iban.is_valid(candidate, check_country=False):
            return candidate
        candidate = candidate[: max(candidate.rfind(" "), candidate.rfind("-"), 0)]
    return None


def _ssns(text: str, around: Surroundings) -> Iterator[Span]:
    for match in _SSN.finditer(text):
        before = around.before(match.start())
        by_form = match[1] == "-" and ssn.is_valid(match[0]) and not is_of_something_else(before)
        if by_form or _SSN_CUE.search(before):
            yield Span(*match.span(), "ssn")
