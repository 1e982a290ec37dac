"""How a command gets at a Field's own files and database, and the options that say which."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from attune_field.cli.output import fail
from attune_protocol.validation import describe

if TYPE_CHECKING:
    from attune_field.settings import Settings

DataDir = Annotated[Path | None, typer.Option(help="Where the Field keeps its files.")]
DatabaseUrl = Annotated[str | None, typer.Option(help="A Postgres URL.", show_default="SQLite")]


@contextmanager
def configured(**flags: Any) -> Iterator["Settings"]:
    """The settings, with flags over variables. A Field that cannot be opened with them ends the command."""
    from pydantic_settings import SettingsError

    from attune_field.settings import Settings, StartupError

    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as invalid:
        fail("; ".join(describe(fault) for fault in invalid.errors()))
    except SettingsError as error:
        fail(f"{error}: {error.__cause__}")
    try:
        yield settings
    except StartupError as error:
        fail(error)
