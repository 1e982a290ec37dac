"""`attune export`: write a whole field to a file, straight from the database."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from attune_field.cli import files
from attune_field.cli.connection import AsJson
from attune_field.cli.local import DatabaseUrl, DataDir, configured
from attune_field.cli.output import fail, notices, one_line, print_json
from attune_field.cli.progress import progress
from attune_field.cli.signals import interrupt_on_sigterm
from attune_protocol.administration import DEFAULT_FIELD


def export(
    file: Annotated[Path, typer.Argument(help="Where to write. A name in .gz is compressed.")] = Path("-"),
    field: Annotated[str, typer.Option(help="The field to export.")] = DEFAULT_FIELD,
    include_internal: Annotated[
        bool, typer.Option("--include-internal", help="Needed if the field has INTERNAL units.")
    ] = False,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Write a whole field to a file, as it stands at one moment. The Field may be running."""
    from attune_field.operations.transfer.outgoing import export_field

    if files.is_pipe(file) and (as_json or sys.stdout.isatty()):
        fail("name a file to write, such as field.jsonl.gz")
    interrupt_on_sigterm()  # So that the unfinished file goes.
    try:
        with configured(data_dir=data_dir, database_url=database_url) as settings:
            _require_replaceable(file)
            with files.writing(file) as stream, progress("Exporting", "rows") as report:
                done = asyncio.run(export_field(settings, field, stream, report, include_internal=include_internal))
    except OSError as error:
        fail(f"cannot write {file}: {error.strerror}")

    header = done.header
    if as_json:
        counts = {"units": header.rows["units"], "events": header.head.position, "rows": header.total}
        secrecy = {"needs_master_key": bool(header.data_key), "other_fields": done.other_fields}
        print_json({"field": field, **counts, "head": header.head.hash, **secrecy})
        return
    notices.print(
        f"Exported {field}: {header.rows['units']} units, {header.head.position} events, head {header.head.hash}"
    )
    if header.data_key:
        notices.print("Its SENSITIVE units are encrypted. To import it takes the master key that this Field has now.")
    if done.other_fields:
        notices.print(one_line(f"Other fields, each for a --field of its own: {', '.join(done.other_fields)}"))


def _require_replaceable(path: Path) -> None:
    """A slip of the hand must not cost someone their notes, or the database itself."""
    from attune_field.operations.transfer.format import is_export

    if files.is_pipe(path) or not (path.is_file() and path.stat().st_size):
        return
    with suppress(*files.UNREADABLE), files.reading(path) as (opening, _):
        if is_export(opening):
            return
    fail(f"{path} exists, and is not an export; remove it, or choose another name")
