"""Read a whole store as it stands at one moment, while nodes go on writing to it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from sqlalchemy import Executable, RowMapping, exc, select
from sqlalchemy.ext.asyncio import AsyncConnection

from attune_field.settings import Settings, StartupError
from attune_field.store.database import Database, require_existing
from attune_field.store.migrate import cause_of, schema_of
from attune_field.store.reader import Reader
from attune_field.store.tables import fields
from attune_field.store.vault import Vault
from attune_protocol.errors import AttuneError

_UNREADABLE = {
    "absent": "it holds no Field",
    "older": "its schema is of an earlier release; 'attune serve' brings it up to date",
    "newer": "it was written by a newer Attune Field",
}


class ConnectionReader(Reader):
    """Sees what its connection's transaction sees."""

    def __init__(self, connection: AsyncConnection, vault: Vault, field: str) -> None:
        self._connection, self.vault, self.field, self._memo = connection, vault, field, None

    async def all(self, statement: Executable, **values: Any) -> Sequence[RowMapping]:
        try:
            return (await self._connection.execute(statement, {"this_field": self.field, **values})).mappings().all()
        except exc.DBAPIError as error:
            raise StartupError(f"cannot read the database: {cause_of(error)}") from error


@asynccontextmanager
async def snapshot(settings: Settings) -> AsyncIterator[dict[str, Reader]]:
    """By field. Nothing is created or migrated."""
    require_existing(settings)
    async with AsyncExitStack() as stack:
        try:
            database = Database.of(settings)
            stack.push_async_callback(database.close)
            connection = await stack.enter_async_context(database.snapshot())
            schema = await connection.run_sync(schema_of)
            if schema.age != "current":
                raise StartupError(f"cannot read the database: {_UNREADABLE[schema.age]}")
            names = (await connection.execute(select(fields.c.field).order_by(fields.c.field))).scalars().all()
        except (AttuneError, exc.DBAPIError, ValueError, OSError) as error:
            raise StartupError(f"cannot read the database: {cause_of(error)}") from error
        vault = Vault(database, settings)
        yield {field: ConnectionReader(connection, vault, field) for field in names}
