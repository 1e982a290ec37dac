"""The lines of an export. Each ends in a check of itself and all before it, so a fault is found at its line."""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import IO, Any

from pydantic import BaseModel, NonNegativeInt, ValidationError

from attune_field.settings import StartupError
from attune_field.store import contents, log
from attune_field.store.contents import Row
from attune_field.store.log import Mark
from attune_protocol.validation import describe

FORMAT = "attune-export"
VERSION = 1
"""Raise it with any change to the tables, and go on reading every earlier one."""

Progress = Callable[[int, int], None]
"""Takes how many rows are done, and how many there are."""

_OPENING = re.compile(rb'\s*\{\s*"format"\s*:\s*"attune-export"(?:\s*,\s*"version"\s*:\s*(\d{1,9}))?')
_CHECK = b',"check":"'
_LONGEST_LINE = 256 * 2**20


class TransferError(StartupError):
    pass


class Header(BaseModel):
    field: str
    exported_at: str
    genesis: str
    head: Mark
    data_key: str | None
    """Under the source's master key. None if nothing in the file is encrypted."""
    rows: dict[str, NonNegativeInt]

    @property
    def total(self) -> int:
        return sum(self.rows.values())


@dataclass(frozen=True)
class Line:
    number: int
    size: int
    table: str
    row: Row


def is_export(opening: bytes) -> bool:
    return _OPENING.match(opening) is not None


class History:
    """Follows the log's own chain of hashes, so that what is written can be imported, and then verifies."""

    def __init__(self, header: Header) -> None:
        self._head, self._position, self._hash = header.head, 0, header.genesis

    def follow(self, event: Row) -> None:
        entry = {name: value for name, value in event.items() if name != "hash"}
        self._position, self._hash = self._position + 1, log.chain(self._hash, entry)
        if (event["position"], event["hash"]) != (self._position, self._hash):
            raise ValueError(f"event {self._position} does not follow from the one before")

    def end(self) -> None:
        if (self._position, self._hash) != (self._head.position, self._head.hash):
            raise ValueError(f"the log ends at event {self._position}, which is not the field's head")


class Writer:
    def __init__(self, file: IO[bytes], header: Header) -> None:
        self._file, self._check = file, b""
        self._write({"format": FORMAT, "version": VERSION, **dict(header), "head": asdict(header.head)})

    def row(self, table: str, row: Row) -> None:
        self._write({"table": table, "row": contents.to_json(row)})

    def end(self) -> None:
        self._write({"end": True})

    def _write(self, value: dict[str, Any]) -> None:
        body = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode().removesuffix(b"}")
        self._check = _check_of(self._check, body)
        try:
            self._file.write(body + _CHECK + self._check + b'"}\n')
        except OSError as error:
            raise TransferError(f"cannot write the export: {error.strerror}") from error


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._check, self._number = file, b"", 0
        first = self._read()
        opening = _OPENING.match(first)
        if opening and opening[1] and int(opening[1]) > VERSION:
            raise TransferError(
                f"this export is of version {int(opening[1])}, and this release reads up to {VERSION}: "
                "upgrade Attune Field"
            )
        try:
            self.header = Header.model_validate(self._checked(first))
        except ValidationError as invalid:
            raise self._fault(describe(invalid.errors()[0])) from None
        if unknown := self.header.rows.keys() - contents.TABLES.keys():
            raise self._fault(f"this release knows no table {min(unknown)!r}")

    def lines(self) -> Iterator[Line]:
        """The file is known to be whole only once this has ended."""
        history = History(self.header)
        try:
            for table, count in self.header.rows.items():
                for _ in range(count):
                    value = self._checked(text := self._read())
                    if value.get("table") != table or not isinstance(value.get("row"), dict):
                        raise ValueError(f"by the first line, this should be a row of {table}")
                    row = contents.from_json(table, value["row"])
                    if table == "events":
                        history.follow(row)
                    yield Line(self._number, len(text), table, row)
            if not self._checked(self._read()).get("end"):
                raise ValueError("by the first line, the export should end here")
            history.end()
        except ValueError as error:
            raise self._fault(str(error)) from None
        while rest := self._read():
            if rest.strip():
                raise self._fault("there is more after the end of the export")

    def _read(self) -> bytes:
        self._number += 1
        try:
            return self._file.readline(_LONGEST_LINE)
        except EOFError:
            raise self._fault("the file is cut off") from None
        except (OSError, zlib.error) as error:
            raise self._fault(f"the file cannot be read: {error}") from None

    def _checked(self, text: bytes) -> dict[str, Any]:
        body, _, check = text.rstrip(b"\r\n").rpartition(_CHECK)
        self._check = _check_of(self._check, body)
        if check != self._check + b'"}':
            changed = "it was altered, or the line before it is missing"
            raise self._fault(changed if text.endswith(b"\n") else "the file is cut off")
        try:
            return dict(json.loads(body + b"}"))
        except (ValueError, RecursionError):
            raise self._fault("it is not JSON") from None

    def _fault(self, what: str) -> TransferError:
        return TransferError(f"line {self._number}: {what}")


def _check_of(previous: bytes, body: bytes) -> bytes:
    return hashlib.sha256(previous + body).hexdigest()[:16].encode()
