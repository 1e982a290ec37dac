"""The entry point of `attune`."""

import typer

from attune_field.cli.serve import serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)


@app.callback()
def attune() -> None:
    """Shared memory for teams of AI agents."""


def main() -> None:
    app(prog_name="attune")
