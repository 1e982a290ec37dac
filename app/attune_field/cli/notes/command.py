"""Record a file's notes through the SDK, and report on each row."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from attune import AttuneError, Unreachable, sync
from attune_field.cli.connection import act_as, connect
from attune_field.cli.local import configured
from attune_field.cli.notes.options import Fault, Options, Unreadable
from attune_field.cli.notes.reading import Note, Reading, read
from attune_field.cli.notes.stock import missing
from attune_field.cli.output import fail, notices, one_line, print_json, print_line
from attune_field.cli.progress import progress
from attune_field.store.database import SQLITE_FILE
from attune_protocol.local import KEY_FILE, URL_FILE

_WARNINGS_SHOWN = 10
_BATCH = 100
"""Few enough that a busy Field embeds them well within a request's time."""


@dataclass(frozen=True)
class Destination:
    url: str | None
    token: str | None
    data_dir: Path | None
    field: str | None
    agent: str
    session: str | None


def import_notes(path: Path, data: bytes, options: Options, to: Destination | None, as_json: bool) -> None:
    """With no destination, it prints the payloads."""
    try:
        reading = read(path, data, options)
    except Unreadable as error:
        fail(f"{path}: {error}")
    if not (reading.notes or reading.faults):
        fail(f"{path}: there are no notes in it")
    recorded = known = 0
    if to is None:
        for note in reading.notes:
            print_json(note.payload.model_dump(mode="json", exclude_defaults=True))
    elif reading.notes:
        with _opened(to) as field:
            recorded, known = _record(field, to, reading)

    faults = sorted(reading.faults, key=lambda fault: int(fault.place.split()[1]))
    for line in (*reading.remarks, *(f"{path}, {fault.place}: {fault.message}" for fault in faults)):
        notices.print(one_line(line))
    if to and as_json:
        print_json({"recorded": recorded, "already_there": known, "faults": faults, "remarks": reading.remarks})
    elif to:
        print_line(f"Recorded {recorded}, already there {known}, refused {len(faults)}.")
    raise typer.Exit(int(bool(faults)))


def _record(field: sync.Field, to: Destination, reading: Reading) -> tuple[int, int]:
    if to.field and to.field != (actual := field.status().field):
        fail(f"notes go to the field of the key, which is {actual!r}; set ATTUNE_TOKEN to a key of {to.field!r}")
    agent = act_as(field, to.agent, to.session)
    own = (unit for unit in agent.units(author=agent.id, page_size=200) if unit.source.session_id == to.session)
    new, recorded, warned = missing(reading.notes, own), 0, Counter[str]()
    with progress("Recording", "notes") as report:
        for start in range(0, len(new), _BATCH):
            batch: list[Note] = new[start : start + _BATCH]
            for note, outcome in zip(batch, agent.record_batch([each.payload for each in batch]), strict=True):
                if isinstance(outcome, AttuneError):
                    reading.faults.append(Fault(note.place, outcome.message))
                    continue
                recorded += 1
                for warning in outcome.warnings:
                    warned[warning.code] += 1
                    if warned[warning.code] <= _WARNINGS_SHOWN:
                        reading.remarks.append(f"{note.place}: {warning.message}")
            report(start + len(batch), len(new))
    reading.remarks += [f"{code}: {count} in all." for code, count in warned.items() if count > _WARNINGS_SHOWN]
    return recorded, len(reading.notes) - len(new)


@contextmanager
def _opened(to: Destination) -> Iterator[sync.Field]:
    """The Field that is named, else the local one. If that is on SQLite and not running, it is run here."""
    named_by_variable = not to.data_dir and (os.environ.get("ATTUNE_URL") or "ATTUNE_TOKEN" in os.environ)
    if to.url or to.token is not None or named_by_variable:
        with _running(to.url, to.token) as field:
            yield field
        return
    with configured(data_dir=to.data_dir) as settings, ExitStack() as stack:
        folder, local = settings.data_dir, None
        if (folder / URL_FILE).exists():
            with suppress(Unreachable, FileNotFoundError):
                token = settings.operator_token or (folder / KEY_FILE).read_text()
                local = stack.enter_context(_running((folder / URL_FILE).read_text().strip(), token))
        if local is None:
            on_postgres = settings.database_url or (
                (folder / URL_FILE).exists() and not (folder / SQLITE_FILE).exists()
            )
            if on_postgres:
                fail("no local Field is running; start one with 'attune serve', or set ATTUNE_URL and ATTUNE_TOKEN")
            notices.print(one_line(f"No Field is running on {folder}, so one is started there for this import."))
            local = stack.enter_context(sync.embedded(folder))
        yield local


@contextmanager
def _running(url: str | None, token: str | None) -> Iterator[sync.Field]:
    """A Field that is down is noticed at once, but one that restarts or is busy during the import is waited for."""
    with connect(url, token) as field:
        field.health()
    with sync.connect(url, token=token, timeout=120, retry_for=120) as field:
        yield field
