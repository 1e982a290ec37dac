"""`attune verify`: check the log and the state, straight from the database."""

import asyncio
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attune_field.cli.output import fail
from attune_field.cli.serve import settings_from

if TYPE_CHECKING:
    from attune_field.operations.verify import Report
    from attune_field.settings import Settings

_SHOWN = 20


def verify(
    data_dir: Annotated[Path | None, typer.Option(help="Where the Field keeps its files.")] = None,
    database_url: Annotated[str | None, typer.Option(help="A Postgres URL.", show_default="SQLite")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check that each field's log is unbroken, and that its state follows from it. The Field may be running."""
    from attune_field.settings import StartupError

    try:
        reports = asyncio.run(reports_on(settings_from({"data_dir": data_dir, "database_url": database_url})))
    except StartupError as error:
        fail(error)
    for report in () if as_json else reports:
        verdict = f"{len(report.faults)} wrong" if report.faults else "whole"
        typer.echo(f"{report.field}: {verdict}, {report.events} events, head {report.head}")
        for fault in report.faults[:_SHOWN]:
            typer.echo(f"  {fault if fault.isprintable() else ascii(fault)}")
    if as_json:
        typer.echo(json.dumps({"fields": [asdict(report) for report in reports]}))
    raise typer.Exit(int(any(report.faults for report in reports)))


async def reports_on(settings: "Settings") -> list["Report"]:
    from attune_field.operations.verify import verify
    from attune_field.store.snapshot import snapshots

    return [await verify(db) async for db in snapshots(settings)]
