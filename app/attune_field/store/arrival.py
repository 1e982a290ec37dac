"""Put a whole field into a database, in one transaction that holds the field's lock."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from sqlalchemy import delete, exc, insert, literal, select, update

from attune_field.cipher import Cipher
from attune_field.settings import StartupError
from attune_field.store.contents import TABLES, Row
from attune_field.store.log import Mark
from attune_field.store.migrate import cause_of
from attune_field.store.reader import in_field
from attune_field.store.snapshot import ConnectionReader
from attune_field.store.store import Store, add_field
from attune_field.store.tables import events, fields, keys


class Arrival(ConnectionReader):
    async def cipher(self) -> Cipher:
        """A data key that is made here goes if the import fails."""
        if not await self.vault.open(self.all):
            await self.vault.add_key(self._connection)
            await self.vault.open(self.all)
        return self.vault.opened

    async def tables_in_use(self) -> set[str]:
        return {
            name
            for name, table in TABLES.items()
            if await self.first(select(literal(1)).where(in_field(table)).limit(1))
        }

    async def other_field_of(self, key_ids: Sequence[str]) -> str | None:
        row = await self.first(select(keys.c.field).where(~in_field(keys), keys.c.id.in_(key_ids)).limit(1))
        return row["field"] if row else None

    async def start_over(self, genesis: str, head: Mark) -> None:
        """The field's row is changed and not replaced, since a running node may be waiting for its lock."""
        for table in (events, keys):
            await self._connection.execute(delete(table).where(table.c.field == self.field))
        values = {"genesis": genesis, "position": head.position, "epoch": head.epoch, "hash": head.hash}
        await self._connection.execute(update(fields).where(fields.c.field == self.field).values(values))

    async def add(self, table: str, rows: Sequence[Row]) -> None:
        """Raises ValueError if the rows are at fault."""
        try:
            await self._connection.execute(insert(TABLES[table]), [{"field": self.field, **row} for row in rows])
        except (exc.IntegrityError, exc.DataError, OverflowError) as error:
            raise ValueError(f"the database refuses a row of {table}: it is there twice, or out of range") from error


@asynccontextmanager
async def arrival(store: Store, field: str) -> AsyncIterator[Arrival]:
    """A field that is new starts empty. Nobody else sees it before the block has ended well."""
    try:
        async with store.database.write() as connection:
            await add_field(connection, field, genesis="")
            await connection.execute(select(fields.c.field).where(fields.c.field == field).with_for_update())
            yield Arrival(connection, store.vault, field)
    except exc.DBAPIError as error:
        raise StartupError(f"cannot write to the database: {cause_of(error)}") from error
