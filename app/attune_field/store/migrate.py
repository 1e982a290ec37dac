"""Bring a database up to today's schema."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, exc, func, select

from attune_field.settings import StartupError
from attune_field.store.database import Database
from attune_protocol.errors import AttuneError

_LOCK = int.from_bytes(b"attune")


async def migrate(database: Database) -> None:
    try:
        async with database.write() as connection:
            await connection.run_sync(_upgrade)
    except CommandError as error:
        raise StartupError(f"the database was written by a newer Attune Field: {error}") from error
    except (AttuneError, exc.DBAPIError, ValueError) as error:
        cause = error.__cause__ or error
        raise StartupError(f"cannot open the database: {str(cause) or type(cause).__name__}") from error


def _upgrade(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        # Nodes that start together take turns. On SQLite the write transaction is that lock.
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "attune_migrations:.")
    command.upgrade(config, "head")
