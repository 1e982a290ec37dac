"""`attune import`: a whole field from an export, or notes from a file that a person saved."""

import asyncio
import os
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from attune_field.cli import files
from attune_field.cli.connection import AsJson, Token, Url
from attune_field.cli.local import DatabaseUrl, DataDir, configured
from attune_field.cli.notes.options import DateOrder, Format, Options
from attune_field.cli.output import fail, notices, one_line, print_json, print_line
from attune_field.cli.progress import progress
from attune_protocol.administration import DEFAULT_FIELD
from attune_protocol.units import Classification, UnitType

if TYPE_CHECKING:
    from attune_field.settings import Settings


def _of_notes(help: str, shown: bool | str = True) -> Any:
    return typer.Option(help=help, show_default=shown, rich_help_panel="For notes")


def import_(
    file: Annotated[Path, typer.Argument(help="An export, or notes in JSON Lines, CSV or Markdown. - reads a pipe.")],
    field: Annotated[str | None, typer.Option(help="The field to fill.", show_default="the export's own")] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    format: Annotated[Format | None, _of_notes("How they are written.", "by the file's name")] = None,
    encoding: Annotated[str | None, _of_notes("Such as cp1252 or utf-16.", "UTF-8")] = None,
    content_column: Annotated[str | None, _of_notes("The column or key with the text.", "content, text, note…")] = None,
    date_order: Annotated[DateOrder | None, _of_notes("How to read a date such as 01/02/2026.")] = None,
    type: Annotated[UnitType | None, _of_notes("For a note that gives none.", "observation")] = None,
    purpose: Annotated[str | None, _of_notes("For a note that gives none.", "where it came from")] = None,
    confidence: Annotated[float | None, _of_notes("For a note that gives none, and would be a draft.")] = None,
    classification: Annotated[Classification | None, _of_notes("For a note that gives none.", "PUBLIC")] = None,
    agent: Annotated[str | None, _of_notes("Their author.", "importer")] = None,
    session: Annotated[str | None, _of_notes("The session to record them in.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print them only.", rich_help_panel="For notes")] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Load an export into a database, or record notes. Running it again doubles nothing."""
    from attune_field.cli.notes.command import Destination, import_notes
    from attune_field.operations.transfer.format import is_export

    options = Options(format, encoding, content_column, date_order, type, purpose, confidence, classification)
    try:
        with files.reading(file) as (opening, stream):
            if is_export(opening):
                if options != Options() or any((agent, session, dry_run, url, token)):
                    fail("an export goes into a database, and takes only --field, --data-dir and --database-url")
                with configured(data_dir=data_dir, database_url=database_url) as settings:
                    _import_field(settings, field, stream, as_json)
                return
            data = stream.read()
    except files.UNREADABLE as error:
        fail(f"cannot read {file}: {getattr(error, 'strerror', None) or error}")
    if database_url:
        fail(f"{file} does not begin as an export does. If it holds notes, give --url in place of --database-url")
    destination = None if dry_run else Destination(url, token, data_dir, field, agent or "importer", session)
    import_notes(file, data, options, destination, as_json)


def _import_field(settings: "Settings", field: str | None, stream: IO[bytes], as_json: bool) -> None:
    from attune_field.cipher import MASTER_FILE
    from attune_field.operations.transfer.incoming import SOURCE_KEY, import_field
    from attune_field.settings import StartupError

    try:
        with progress("Importing", "rows") as report:
            done = asyncio.run(import_field(settings, field, stream, report, os.environ.get(SOURCE_KEY)))
    except StartupError as error:
        fail(f"{error}. Nothing was imported.")

    header = done.header
    units, events, head = header.rows.get("units", 0), header.head.position, header.head.hash
    if as_json:
        status = "already_there" if done.was_there else "imported"
        print_json({"status": status, "field": done.field, "units": units, "events": events, "head": head})
    elif done.was_there:
        print_line(one_line(f"{done.field} holds this export already, so nothing was changed."))
    else:
        print_line(one_line(f"Imported {done.field}: {units} units, {events} events, head {head}"))
    if done.was_there:
        return
    if header.data_key and not settings.master_key:
        notices.print(one_line(f"Every node needs the master key in {settings.data_dir / MASTER_FILE}: back it up."))
    if header.field == DEFAULT_FIELD != done.field:
        notices.print(one_line(f"The operator key does not open it: 'attune keys create NAME --field {done.field}'."))
