"""From the bytes of a file to payloads, and the faults of the rows that give none."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from attune_field.cli.notes import columns
from attune_field.cli.notes.csv_rows import of_csv
from attune_field.cli.notes.json_rows import of_json
from attune_field.cli.notes.markdown_rows import of_markdown
from attune_field.cli.notes.options import Fault, Format, Found, Options, Remark, Row, Unreadable
from attune_field.cli.notes.payloads import payload_of
from attune_protocol.errors import AttuneError
from attune_protocol.record import RecordPayload

_READERS: dict[Format, Callable[[str, Options], Iterator[Found]]] = {
    "jsonl": of_json,
    "json": of_json,
    "csv": of_csv,
    "markdown": of_markdown,
}
_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".md", ".markdown", ".txt"), "markdown"),
}
# As a table comes when it is copied from a chat.
_FENCED = re.compile(r"(\n*)```\w*(\n.*)\n```", re.DOTALL)
_UNDECODED = re.compile("[\udc80-\udcff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Note:
    place: str
    payload: RecordPayload


@dataclass
class Reading:
    notes: list[Note] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def read(path: Path, data: bytes, options: Options) -> Reading:
    name = Path(path.name.encode(errors="replace").decode().removesuffix(".gz") or "-")
    if not (format := options.format or _SUFFIXES.get(name.suffix.lower())):
        raise Unreadable("it does not begin as an export does; for notes, give --format jsonl, csv or markdown")
    reading, unused = Reading(), dict[str, None]()
    source = "standard input" if str(path) == "-" else name.name
    text = _text(data, options)
    if format != "markdown" and (fenced := _FENCED.fullmatch(text.rstrip())):
        text = fenced[1] + fenced[2]
    for found in _READERS[format](text, options):
        if isinstance(found, Remark):
            reading.remarks.append(found.message)
        elif isinstance(found, Fault):
            reading.faults.append(found)
        else:
            parts = columns.parts_of(found.values, options)
            unused |= {key: None for key, value in found.values.items() if value and key not in parts.values()}
            try:
                reading.notes.append(_note(found, parts, source, options))
            except (ValueError, AttuneError) as error:
                reading.faults.append(Fault(found.place, getattr(error, "message", str(error))))
    if unused:
        reading.remarks.append(f"Left out, as no part of a unit: {', '.join(unused)}")
    return reading


def _text(data: bytes, options: Options) -> str:
    """A byte that does not decode is kept, so that it spoils only its own row."""
    try:
        text = data.decode(options.encoding or "utf-8", errors="surrogateescape")
    except LookupError:
        raise Unreadable(f"there is no encoding {options.encoding!r}") from None
    except UnicodeError:
        raise Unreadable(_not_text(options)) from None
    if "\0" in text.partition("\n")[0]:
        raise Unreadable(f"line 1: {_not_text(options)}")
    # Ctrl-Z ends a file that DOS tools have joined.
    return re.sub(r"\r\r\n|\r\n?", "\n", text).removeprefix("\ufeff").removesuffix("\x1a")


def _note(row: Row, parts: dict[str, str], source: str, options: Options) -> Note:
    if "content" not in parts:
        raise ValueError(f"no key {columns.lacking_content(options)}")
    used = json.dumps([row.under, *(row.values[name] for name in parts.values())], ensure_ascii=False)
    if _SURROGATE.search(used):
        raise ValueError(_not_text(options) if _UNDECODED.search(used) else "it holds half of a surrogate pair")
    return Note(row.place, payload_of(row, parts, source, options))


def _not_text(options: Options) -> str:
    return f"it is not {options.encoding or 'UTF-8'} text; give --encoding, such as cp1252 or utf-16"
