"""Find names and street addresses, from what a name model saw and from the form of an address."""

import re
from collections.abc import Iterator

from attune_field.models.names import NameFinder
from attune_field.security.rewriting import Span
from attune_field.security.surroundings import ALONE_AFTER, ALONE_BEFORE

_CAPITAL = "[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я]"  # noqa: RUF001
_PROPER = rf"{_CAPITAL}[\w'-]{{0,30}}+\.?"
_PARTICLE = "(?:d[aeiou]s?|de la|del|della|des|la|le|van|von|der|of)"
_NAME = rf"(?:{_PARTICLE} )?{_PROPER}(?: (?:{_PARTICLE} )?{_PROPER}){{0,3}}"
_HOUSE = rf"{ALONE_BEFORE}\d{{1,5}}[A-Za-z]?{ALONE_AFTER}"
_ENGLISH = (
    "Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Place|Pl|Square|Sq|Terrace|Way|Parkway|Pkwy"
    "|Highway|Hwy|Crescent|Close|Circle|Trail|Alley|Gardens|Row|Plaza|Str|str|street|avenue|road"
)
_LEADING = (
    "[Rr]ue|[Aa]venue|[Bb]oulevard|[Cc]hemin|[Qq]uai|Place|Via|Viale|Piazza|Corso|Calle|Avenida|Avda|Av|Plaza|Paseo"
    "|Carrer|Rua|Praça|Travessa|[Uu]l|Strada"
)
_ENDING = "stra(?:ss|ß)e|str|weg|gasse|platz|allee|damm|straat|laan|plein|gatan?|vägen|veien|vej|gade|katu|tie|kuja"
_TRAILING = r"u\.|utca|út|útja|tér|körút|Stra(?:ss|ß)e|Weg|Platz|Allee|gate|vei|tee"
_UNIT = r"\b(?:Apt|Apartment|Suite|Ste|Flat)\b\.? ?#?\d{1,5}[A-Z]?\b"
_STREET = re.compile(
    rf"{_HOUSE},? (?:(?:{_PROPER}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}(?:{_ENGLISH})\b(?: [NS]?[EW]\b)?"
    rf"|{_HOUSE},? (?:{_LEADING})\.? {_NAME}"
    rf"|\b(?:{_LEADING})\.? {_NAME},? {_HOUSE}"
    rf"|\b(?:{_PROPER} )?{_CAPITAL}[\w-]{{2,30}}(?:{_ENDING})\.? {_HOUSE}"
    rf"|\b{_NAME} (?:{_TRAILING}) {_HOUSE}"
    rf"|\b(?i:P\.? ?O\.? Box|(?:PSC|Unit) \d{{1,5}},? Box) \d{{1,6}}(?:\s{{1,2}}(?i:[ADF]PO A[AEP]) \d{{5}})?"
    rf"|{_HOUSE} {_NAME}(?: {_HOUSE})?(?=,?\s{{1,3}}{_UNIT})|\b{_NAME} {_HOUSE}(?=,?\s{{1,3}}{_UNIT})"
    r"|\b(?:Apt|Apartment)\b\.? ?#?\d{1,5}[A-Z]?\b"
)
_SAID_TO_BE_ONE = re.compile(
    rf"\b(?i:address(?: is)?:?|li(?:ves?|ving) (?:at|on)|located at|(?:ship|deliver)(?:ped|ed)? to)\s{{1,3}}"
    rf"({_HOUSE}(?: {_HOUSE})? {_NAME}(?: {_HOUSE})?|{_NAME} {_HOUSE})"
)
_NUMBER_BEFORE = re.compile(rf"{_HOUSE} \Z")
_POSTCODE = r"(?:\d{4,6}(?:-\d{3,4})?|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)\b"
_GAP = r"\.?[,\s]{1,6}+"
_REST = re.compile(
    rf"(?:{_GAP}{_UNIT})?(?:(?:[,\s]{{1,6}}+{_PROPER}(?<!\w{{4}}\.)){{1,7}}[,\s]{{1,6}}+{_POSTCODE}"
    rf"|, \d{{4,5}} {_CAPITAL}\w+)?"
)
_TOWN_GAP = re.compile(r",\s{1,3}")


def names_and_addresses(text: str, names: NameFinder) -> Iterator[Span]:
    named = list(names.find(text))
    places = {start: end for start, end, kind in named if kind == "place"}
    streets = [match.span() for match in _STREET.finditer(text)]
    streets += [match.span(1) for match in _SAID_TO_BE_ONE.finditer(text)]
    for start, end in streets:
        if number := _NUMBER_BEFORE.search(text, max(0, start - 7), start):
            start = number.start()
        yield Span(start, _end_of_address(text, end, places), "address")
    yield from (Span(start, end, "name") for start, end, kind in named if kind == "person" and end - start > 1)


def _end_of_address(text: str, end: int, places: dict[int, int]) -> int:
    """The flat, the town and the postcode go with the street. A place that is named alone stays."""
    if rest := _REST.match(text, end):
        end = rest.end()
    while (gap := _TOWN_GAP.match(text, end)) and gap.end() in places:
        end = places[gap.end()]
    return end
