"""The entry point of `attune`."""

from importlib.metadata import version
from typing import Annotated

import typer

from attune_field.cli import (
    attunement,
    audit,
    compact,
    conflicts,
    conformance,
    console,
    demo,
    doctor,
    exporting,
    importing,
    keys,
    mcp,
    record,
    replay,
    serve,
    status,
    tasks,
    verify,
    watch,
)
from attune_field.cli.output import fail
from attune_protocol.errors import AttuneError

app = typer.Typer(
    help="Shared memory for teams of AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help shows a flag as if it took a value, and breaks choices in mid-word.
)
app.command()(serve.serve)
app.command()(mcp.mcp)
app.command()(demo.demo)
app.command()(console.console)
app.command()(record.record)
app.command()(attunement.attune)
app.command()(watch.watch)
app.command()(conflicts.conflicts)
app.command()(conflicts.merge)
app.command()(conflicts.dismiss)
app.command()(replay.why)
app.command()(replay.replay)
app.command()(tasks.tasks)
app.command()(compact.compact)
app.command()(status.status)
app.command()(verify.verify)
app.command()(doctor.doctor)
app.command()(exporting.export)
app.command("import")(importing.import_)
app.command()(audit.audit)
app.command()(conformance.conformance)
app.add_typer(keys.app, name="keys")


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if show_version:
        print(f"attune {version('attune-field')}")
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="attune")
    except AttuneError as error:
        fail(f"{error.message.rstrip('.')} ({error.code}). {error.suggested_action or ''}")
