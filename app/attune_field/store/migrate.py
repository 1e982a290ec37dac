"""Bring a database up to today's schema."""

from typing import Literal, NamedTuple

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, exc, func, select

from attune_field.settings import StartupError
from attune_field.store.database import Database
from attune_protocol.errors import AttuneError

_LOCK = int.from_bytes(b"attune")


class Schema(NamedTuple):
    version: str | None
    age: Literal["absent", "older", "current", "newer"]
    """Against that of this release."""


async def migrate(database: Database) -> None:
    try:
        async with database.write() as connection:
            await connection.run_sync(_upgrade)
    except CommandError as error:
        raise StartupError(f"the database was written by a newer Attune Field: {error}") from error
    except (AttuneError, exc.DBAPIError, ValueError) as error:
        raise StartupError(f"cannot open the database: {cause_of(error)}") from error


def cause_of(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, ValueError):  # Its message quotes a part of the URL, which may be of the password.
        return "its URL is malformed; check its port and options, and percent-encode any @ : / ? # in the password"
    return str(cause) or type(cause).__name__


def schema_of(connection: Connection) -> Schema:
    context = MigrationContext.configure(connection, opts={"version_table": "attune_schema_version"})
    found, scripts = context.get_current_revision(), _scripts()
    if found is None:
        return Schema(None, "absent")
    if found == scripts.get_current_head():
        return Schema(found, "current")
    return Schema(found, "older" if any(each.revision == found for each in scripts.walk_revisions()) else "newer")


def _upgrade(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        # Nodes that start together take turns. On SQLite the write transaction is that lock.
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    command.upgrade(_config(connection), "head")


def _scripts() -> ScriptDirectory:
    return ScriptDirectory.from_config(_config(None))


def _config(connection: Connection | None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "attune_migrations:.")
    return config
