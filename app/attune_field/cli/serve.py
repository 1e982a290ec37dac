"""`attune serve`: run a Field."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from attune_field.cli.output import fail
from attune_protocol.local import DEFAULT_HOST, DEFAULT_PORT
from attune_protocol.validation import describe

if TYPE_CHECKING:
    from attune_field.settings import Settings


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default=DEFAULT_HOST)] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default=str(DEFAULT_PORT))] = None,
    data_dir: Annotated[Path | None, typer.Option(help="Where the Field keeps its files.")] = None,
    database_url: Annotated[str | None, typer.Option(help="A Postgres URL.", show_default="SQLite")] = None,
    redis_url: Annotated[str | None, typer.Option(help="A Redis URL, through which nodes wake each other.")] = None,
) -> None:
    """Run a Field. Each flag has a variable, such as ATTUNE_DATA_DIR for --data-dir."""
    # The server takes a second to import, which no other command should pay.
    from attune_field.api.server import serve as run
    from attune_field.settings import StartupError

    flags = {"host": host, "port": port, "data_dir": data_dir, "database_url": database_url, "redis_url": redis_url}
    try:
        run(settings_from(flags))
    except StartupError as error:
        fail(error)


def settings_from(flags: dict[str, Any]) -> "Settings":
    from pydantic_settings import SettingsError

    from attune_field.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as invalid:
        fail("; ".join(describe(fault) for fault in invalid.errors()))
    except SettingsError as error:
        fail(f"{error}: {error.__cause__}")
