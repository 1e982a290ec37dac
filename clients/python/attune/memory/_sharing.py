"""One open Field for each place, however many objects use it: an embedded one takes seconds to load its models."""

import atexit
import os
import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from attune import sync
from attune.memory.types import ConfigurationError


@dataclass(frozen=True)
class Remote:
    url: str
    token: str | None = field(repr=False)

    def open(self) -> AbstractContextManager[sync.Field]:
        return sync.connect(self.url, token=self.token)


@dataclass(frozen=True)
class Local:
    directory: Path
    redis_url: str | None = field(repr=False)
    master_key: str | None = field(repr=False)

    def open(self) -> AbstractContextManager[sync.Field]:
        if self.directory in _inherited:
            # SQLite would take the parent's locks for this process's own, and writes could be lost.
            raise ConfigurationError(
                f"this process was forked while {self.directory} was open: "
                "close the memory before forking, start processes with 'spawn', or set ATTUNE_URL"
            )
        if self.master_key:
            # It may have been given as EMPATHY_MASTER_KEY, which the Field does not read.
            os.environ["ATTUNE_MASTER_KEY"] = self.master_key
        return sync.embedded(self.directory, redis_url=self.redis_url)

    @property
    def is_empty(self) -> bool:
        return not any(self.directory.glob("*"))


Place = Remote | Local


class Shared:
    """The Field's `with` block runs in a daemon thread, so that neither an exit nor a forked child waits on it."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.users = 0
        self._pid = os.getpid()
        self._closing = threading.Event()
        opened: Future[sync.Field] = Future()
        self._keeper = threading.Thread(target=self._keep, args=[opened], name="attune-memory", daemon=True)
        self._keeper.start()
        try:
            self.field = opened.result()
        except BaseException:
            self._closing.set()
            raise

    @property
    def is_open(self) -> bool:
        return self._pid == os.getpid() and not self._closing.is_set()

    def close(self) -> None:
        if self.is_open:
            self._closing.set()
            self._keeper.join()

    def _keep(self, opened: Future[sync.Field]) -> None:
        try:
            with self.place.open() as field:
                opened.set_result(field)
                self._closing.wait()
        except BaseException as error:
            if opened.done():
                raise
            opened.set_exception(error)


_lock = threading.Lock()
_open: dict[Place, Shared] = {}
_inherited: set[Path] = set()


class Share:
    """One object's use of a Field. It begins when `field` is first read, and again if that is read after `release`."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._shared: Shared | None = None

    @property
    def field(self) -> sync.Field:
        if (shared := self._shared) and shared.is_open:
            return shared.field
        with _lock:
            if not (self._shared and self._shared.is_open):
                self._shared = _find(self.place)
                self._shared.users += 1
            return self._shared.field

    def release(self) -> None:
        with _lock:
            shared, self._shared = self._shared, None
            if shared and shared.is_open:
                shared.users -= 1
                if not shared.users:
                    _open.pop(shared.place).close()


def _find(place: Place) -> Shared:
    # A Field whose directory was deleted would go on serving the old files.
    if place in _open and isinstance(place, Local) and place.is_empty:
        _open.pop(place).close()
    if place not in _open:
        _open[place] = Shared(place)
    return _open[place]


@atexit.register
def _close_all() -> None:
    while _open:
        _open.popitem()[1].close()


def _start_afresh() -> None:
    global _lock
    _lock = threading.Lock()
    _inherited.update(place.directory for place in _open if isinstance(place, Local))
    _open.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
