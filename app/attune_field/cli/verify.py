"""`attune verify`: check the log and the state, straight from the database."""

import asyncio

import typer

from attune_field.cli.connection import AsJson
from attune_field.cli.local import DatabaseUrl, DataDir, configured
from attune_field.cli.output import print_json

_SHOWN = 20


def verify(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Check each field's log, and the state that follows from it. The Field may be running."""
    from attune_field.operations.verify import reports_on

    with configured(data_dir=data_dir, database_url=database_url) as settings:
        reports = asyncio.run(reports_on(settings))
    for report in () if as_json else reports:
        verdict = f"{len(report.faults)} wrong" if report.faults else "whole"
        typer.echo(f"{report.field}: {verdict}, {report.events} events, head {report.head}")
        for fault in report.faults[:_SHOWN]:
            typer.echo(f"  {fault if fault.isprintable() else ascii(fault)}")
    if as_json:
        print_json({"fields": reports})
    raise typer.Exit(int(any(report.faults for report in reports)))
