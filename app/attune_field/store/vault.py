"""The data key, which encrypts what is SENSITIVE. It is stored under the master key, so a rotation is one write."""

import logging
from collections.abc import Awaitable, Callable, Sequence

from sqlalchemy import Executable, RowMapping, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from attune_field.cipher import MASTER_FILE, Cipher, Undecryptable, master_keys, new_key
from attune_field.settings import Settings, StartupError
from attune_field.store.database import Database, insert_unless_there
from attune_field.store.tables import vault
from attune_protocol.errors import InternalError

logger = logging.getLogger(__name__)

Query = Callable[[Executable], Awaitable[Sequence[RowMapping]]]

_PLACE = "data key"
_STORED = select(vault.c.data_key)


class WrongMasterKey(StartupError, InternalError):
    """It stops a start. A node that was running when another made the data key answers with it."""


class Vault:
    """The data key is made when first needed, so nodes that hold nothing SENSITIVE need not share a master key."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self.cipher: Cipher | None = None

    @property
    def opened(self) -> Cipher:
        assert self.cipher, "open the vault before the transaction"
        return self.cipher

    async def open(self, query: Query | None = None) -> Cipher | None:
        """None if there is no data key yet. `query` is for a caller that holds a connection already."""
        if self.cipher is None and (key := await self._data_key(query or self._query)):
            self.cipher = Cipher.of(key, _PLACE)
        return self.cipher

    async def make(self) -> None:
        """Open it, with a new data key if there is none."""
        if await self.open():
            return
        async with self._database.write() as connection:
            await self.add_key(connection)
        await self.open()
        if not self._settings.master_key:
            logger.info("SENSITIVE units cannot be read without %s: back it up", self._settings.data_dir / MASTER_FILE)

    async def add_key(self, connection: AsyncConnection) -> None:
        """Unless there is one."""
        wrapped = master_keys(self._settings)[0].encrypt_text(new_key(), _PLACE)
        await insert_unless_there(connection, vault, id=1, data_key=wrapped)

    async def rotate(self, master: Cipher) -> None:
        await self.make()
        async with self._database.write() as connection:

            async def locking(_: Executable) -> Sequence[RowMapping]:
                return (await connection.execute(_STORED.with_for_update())).mappings().all()

            key = await self._data_key(locking) or ""
            await connection.execute(update(vault).values(data_key=master.encrypt_text(key, _PLACE)))

    async def _query(self, statement: Executable) -> Sequence[RowMapping]:
        return (await self._database.query(statement)).mappings().all()

    async def _data_key(self, query: Query) -> str | None:
        if not (stored := await wrapped_key(query)):
            return None
        if key := unwrap(stored, master_keys(self._settings)):
            return key
        source = "ATTUNE_MASTER_KEY" if self._settings.master_key else f"{MASTER_FILE} of the data directory"
        raise WrongMasterKey(
            f"the master key in {source} is not the one that this database is encrypted under; "
            "set ATTUNE_MASTER_KEY to that one, on every node"
        )


async def wrapped_key(query: Query) -> str | None:
    """The data key as it is stored: under the master key."""
    return next((str(row["data_key"]) for row in await query(_STORED)), None)


def unwrap(wrapped: str, masters: Sequence[Cipher]) -> str | None:
    """None if it is under none of these."""
    for master in masters:
        try:
            return master.decrypt_text(wrapped, _PLACE)
        except Undecryptable:
            continue
    return None
