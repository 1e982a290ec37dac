"""Notes in a table, as a spreadsheet saves it: with any of the usual separators, and perhaps a title on top."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from attune_field.cli.notes import columns
from attune_field.cli.notes.options import Fault, Found, Options, Remark, Row, Unreadable

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
"""For a table of one column, in which people do not quote their commas."""
_HEADER_WITHIN = 50
_LONGEST_CELL = 2**30


class _Record(NamedTuple):
    line: int
    cells: list[str] | None
    """None if its quotes do not pair up."""
    is_doubtful: bool = False
    """It may be the rest of a cell whose quote was left open."""


def of_csv(text: str, options: Options) -> Iterator[Found]:
    csv.field_size_limit(_LONGEST_CELL)  # A cell that is too long is for RECORD to refuse, as one row.
    lines = [line + "\n" for line in text.split("\n")]
    separator, header_line, names = _header(lines, options)
    if any(line.strip(_SEPARATORS + ' \n"') for line in lines[: header_line - 1]):
        yield Remark(f"The header is on line {header_line}. What is above it was left out.")
    for number, (line, cells, is_doubtful) in enumerate(_records(lines, separator), 1):
        place = f"line {line}" if line == number else f"line {line} (row {number})"
        if line <= header_line:
            continue
        if cells is None:
            yield Fault(place, 'its quotes do not pair up; inside a quoted cell, write " as ""')
        elif not _filled(cells) or [cell.strip() for cell in cells] == names:
            continue
        elif _filled(cells[len(names) :]):
            yield Fault(place, f"it has more cells than the header; put quotes around any that holds {separator!r}")
        elif is_doubtful and len(cells) < len(names):
            yield Fault(place, "it seems to be a part of the row above, whose quotes do not pair up")
        else:
            named = zip(names, cells + [""] * len(names), strict=False)
            yield Row(place, {name or f"column {at}": cell for at, (name, cell) in enumerate(named, 1)})


def _header(lines: list[str], options: Options) -> tuple[str, int, list[str]]:
    """The first row that names the text's column. A title may be "Notes" too, so one with more columns comes first."""
    found = [
        (separator, line, [cell.strip() for cell in cells])
        for separator in _SEPARATORS
        for line, cells, _ in _records(lines[:_HEADER_WITHIN], separator)
        if cells and "content" in columns.parts_of(cells, options)
    ]
    if not found:
        raise Unreadable(f"no column in its first {_HEADER_WITHIN} lines {columns.lacking_content(options)}")
    separator, line, names = min(found, key=lambda each: (_filled(each[2]) < 2, each[1], -len(each[2])))
    counts = Counter(map(columns.plain, names))
    if twice := [name for name in columns.parts_of(names, options).values() if counts[columns.plain(name)] > 1]:
        raise Unreadable(f"line {line}: two columns are called {twice[0]!r}")
    return separator if len(names) > 1 else _NO_SEPARATOR, line, names


def _records(lines: list[str], separator: str) -> Iterator[_Record]:
    """An open quote swallows the rows below it, so reading starts again at the next line."""
    start = doubted_until = 0
    while start < len(lines):
        rest = (lines[at] for at in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=True)
        try:
            yield _Record(start + 1, next(reader), start < doubted_until)
            start += reader.line_num
        except csv.Error:
            doubted_until = max(doubted_until, start + reader.line_num)
            yield _Record(start + 1, _with_padding(lines[start], separator))
            start += 1


def _with_padding(line: str, separator: str) -> list[str] | None:
    """Strict reading allows no space after a closing quote."""
    cell = rf'(?> *"(?:[^"]|"")*+" *|[^"{separator}]*)'
    if not re.fullmatch(rf"{cell}(?:[{separator}]{cell})*+", line.rstrip("\n")):
        return None
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
