"""The files that `export` writes and `import` reads: `-` for a pipe, and gzip."""

import gzip
import io
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

_GZIP = b"\x1f\x8b"
_OPENING_BYTES = 64

UNREADABLE = (OSError, EOFError, zlib.error)


def is_pipe(path: Path) -> bool:
    return str(path) == "-"


@contextmanager
def reading(path: Path) -> Iterator[tuple[bytes, IO[bytes]]]:
    """The first bytes, and the file from its start."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if is_pipe(path) else stack.enter_context(path.open("rb"))
        opening, file = _peek(file)
        if opening.startswith(_GZIP):
            opening, file = _peek(cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file))))
        yield opening, file


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        if is_pipe(path):
            # Not sys.stdout's own buffer, which would try a closed pipe once more at exit.
            file: IO[bytes] = stack.enter_context(os.fdopen(sys.stdout.fileno(), "wb", closefd=False))
        elif path.exists() and not path.is_file():  # A device or a named pipe must not be replaced.
            file = stack.enter_context(path.open("wb"))
        else:
            file = stack.enter_context(_atomically(path.resolve()))
        if path.suffix.lower() == ".gz":
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", compresslevel=3, fileobj=file)))
        yield file


@contextmanager
def _atomically(path: Path) -> Iterator[IO[bytes]]:
    """With mode 0600, whole and on the disk, or not at all."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".attune-", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _peek(file: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """A buffer's own `peek` gives only what a pipe happens to hold."""
    opening = file.read(_OPENING_BYTES)
    return opening, io.BufferedReader(_Rejoined(opening, file))


class _Rejoined(io.RawIOBase):
    def __init__(self, opening: bytes, rest: IO[bytes]) -> None:
        self._opening, self._rest = io.BytesIO(opening), cast(io.BufferedIOBase, rest)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._opening.readinto(buffer) or self._rest.readinto1(buffer)
