"""Read a whole store as it stands at one moment, while nodes go on writing to it."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from sqlalchemy import Executable, RowMapping, exc, select
from sqlalchemy.ext.asyncio import AsyncConnection

from attune_field.settings import Settings, StartupError
from attune_field.store.database import SQLITE_FILE, Database
from attune_field.store.reader import Reader
from attune_field.store.tables import fields
from attune_field.store.vault import Vault
from attune_protocol.errors import AttuneError


class _Snapshot(Reader):
    def __init__(self, connection: AsyncConnection, vault: Vault, field: str) -> None:
        self._connection, self.vault, self.field, self._memo = connection, vault, field, None

    async def all(self, statement: Executable, **values: Any) -> Sequence[RowMapping]:
        return (await self._connection.execute(statement, {"this_field": self.field, **values})).mappings().all()


async def snapshots(settings: Settings) -> AsyncIterator[Reader]:
    """A reader for each field. Nothing is created or migrated."""
    if not (settings.database_url or (settings.data_dir / SQLITE_FILE).exists()):
        raise StartupError(f"there is no Field in {settings.data_dir}; give --data-dir or --database-url")
    database = Database.of(settings)
    vault = Vault(database, settings)
    try:
        async with database.snapshot() as connection:
            for field in (await connection.execute(select(fields.c.field).order_by(fields.c.field))).scalars().all():
                yield _Snapshot(connection, vault, field)
    except (AttuneError, exc.DBAPIError) as error:
        raise StartupError(f"cannot read the database: {error.__cause__ or error}") from error
    finally:
        await database.close()
