"""The data directory: whether it can be used, who else can read it, and the room on its disk."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from attune_field.cipher import MASTER_FILE, NEXT_MASTER_FILE
from attune_field.cli.doctor.check import Check
from attune_field.settings import Settings
from attune_field.store.database import SQLITE_FILE
from attune_protocol.local import KEY_FILE

_NAME = "data directory"
_PRIVATE = (KEY_FILE, MASTER_FILE, NEXT_MASTER_FILE, SQLITE_FILE)
_OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_TOO_LITTLE = 100 * 2**20
_LITTLE = 2**30


def check(settings: Settings) -> Iterator[Check]:
    folder = settings.data_dir
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if not nearest.is_dir():
        yield Check(_NAME, "fault", f"{nearest} is not a directory", "Name another with ATTUNE_DATA_DIR.")
        return
    if not os.access(nearest, os.W_OK | os.X_OK):
        yield Check(_NAME, "fault", f"This user cannot write to {nearest}", "Run as its owner, or chown it.")
        return
    if nearest != folder:
        yield Check(_NAME, "info", f"{folder} does not exist yet. The first start makes it")
    else:
        yield from list(_modes(folder)) or [Check(_NAME, "ok", f"{folder} is private, and so are its keys")]
    database = folder / SQLITE_FILE
    size = database.stat().st_size if database.exists() and not settings.database_url else 0
    yield room(shutil.disk_usage(nearest).free, size)


def room(free: int, database_size: int) -> Check:
    message, fix = f"{free / 2**30:.1f} GiB are free", "Free some space, or move the data directory."
    if free < _TOO_LITTLE:
        return Check("disk", "fault", f"Only {free // 2**20} MiB are free", fix)
    if free < database_size:
        return Check("disk", "warning", f"{message}, and a purge needs as much as the database takes", fix)
    return Check("disk", "warning", message, fix) if free < _LITTLE else Check("disk", "ok", message)


def _modes(folder: Path) -> Iterator[Check]:
    has_modes = os.name == "posix"
    if has_modes and folder.stat().st_mode & _OF_OTHERS:
        yield Check(_NAME, "warning", f"{folder} is open to other users", f"chmod 700 {shlex.quote(str(folder))}")
    for path in (path for name in _PRIVATE if (path := folder / name).exists()):
        if not os.access(path, os.R_OK | (os.W_OK if path.name == SQLITE_FILE else 0)):
            yield Check(_NAME, "fault", f"This user cannot use {path}", "Run as its owner, or chown it.")
        elif has_modes and path.stat().st_mode & _OF_OTHERS:
            yield Check(_NAME, "fault", f"{path} is open to other users", f"chmod 600 {shlex.quote(str(path))}")
