"""Connections to SQLite or Postgres. A driver's error never gets past this module."""

import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
from sqlalchemy import URL, Connection, Executable, Result, Table, event, exc, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from attune_field.settings import Settings, StartupError
from attune_protocol.errors import StorageFull, Unavailable

logger = logging.getLogger(__name__)

SQLITE_FILE = "field.db"

_WAIT_SECONDS = 10
_STATEMENT_SECONDS = 30
# Hosting providers print these for other drivers. asyncpg would pass them to the server, which refuses them.
_FOREIGN_OPTIONS = {"channel_binding", "connect_timeout", "connection_limit", "pgbouncer", "schema", "supa"}
# SQLSTATE classes that say "not now": connection, rollback, resources, operator intervention.
# Then a server that takes no writes, as in a failover, and a database that is gone, as in a restore.
_PASSING_STATES = ("08", "40", "53", "57", "25006", "3D000")
_DISK_FULL = "53100"
# A quota or a limit on file size has no SQLSTATE, and its message is translated. Where it was raised gives it away.
_GROWING_A_FILE = ("mdextend", "mdzeroextend")


@dataclass(frozen=True)
class Database:
    reader: AsyncEngine
    writer: AsyncEngine
    connect: Callable[[], Awaitable[Any]] | None = None

    @classmethod
    def of(cls, settings: Settings) -> "Database":
        if settings.database_url:
            return _postgres(settings.database_url, settings.pool_size)
        return _sqlite(settings.data_dir / SQLITE_FILE, settings.pool_size)

    async def query(self, statement: Executable, values: dict[str, Any] | None = None) -> Result[*tuple[Any, ...]]:
        with _protocol_errors():
            try:
                return await self._query(statement, values)
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            # The server has restarted, so the idle connections of both pools are dead.
            await self.writer.dispose()
            return await self._query(statement, values)

    async def probe(self) -> None:
        await self.query(select(1))

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        with _protocol_errors():
            async with self.writer.begin() as connection:
                yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        with _protocol_errors():
            async with self.reader.connect() as connection:
                isolation = "" if self.is_sqlite else " ISOLATION LEVEL REPEATABLE READ READ ONLY"
                await connection.exec_driver_sql(f"BEGIN{isolation}")
                try:
                    yield connection
                finally:
                    if not connection.invalidated:  # Else the refusal to roll back would hide why it was lost.
                        await connection.exec_driver_sql("ROLLBACK")

    @asynccontextmanager
    async def direct(self) -> AsyncIterator[Any]:
        """A connection to Postgres outside the pools, for listening and for work that takes long."""
        assert self.connect
        with _protocol_errors():
            connection = await self.connect()
            try:
                yield connection
            finally:
                connection.terminate()

    async def scrub(self, *, thorough: bool = True) -> None:
        """Leave nothing that was erased in SQLite's log of writes, nor if `thorough` in the slack of a page."""
        if not self.is_sqlite:
            return
        with _protocol_errors():
            # The one writer is held so that writes queue here, and do not run into SQLite's lock.
            async with self.writer.connect(), self.reader.connect() as connection:
                if thorough:
                    await connection.exec_driver_sql("VACUUM")
                if (await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")).scalar() and thorough:
                    raise Unavailable("the units are purged, but a reader keeps their text in the database's files")

    @property
    def is_sqlite(self) -> bool:
        return self.writer.dialect.name == "sqlite"

    async def close(self) -> None:
        await self.reader.dispose()
        await self.writer.dispose()

    async def _query(self, statement: Executable, values: dict[str, Any] | None) -> Result[*tuple[Any, ...]]:
        async with self.reader.connect() as connection:
            return await connection.execute(statement, values)


def require_existing(settings: Settings) -> None:
    """For a command that must not make an empty database where a path was mistyped."""
    if not (settings.database_url or (settings.data_dir / SQLITE_FILE).exists()):
        raise StartupError(f"there is no Field in {settings.data_dir}; give --data-dir or --database-url")


async def insert_unless_there(connection: AsyncConnection, table: Table, **row: Any) -> None:
    dialect = postgresql if connection.dialect.name == "postgresql" else sqlite
    await connection.execute(dialect.insert(table).on_conflict_do_nothing(), row)


def _engine(url: str | URL, size: int, **options: Any) -> AsyncEngine:
    # Parameters are users' text, so they stay out of error messages and with that out of logs.
    return create_async_engine(
        url, pool_size=size, max_overflow=0, pool_timeout=_WAIT_SECONDS, hide_parameters=True, **options
    )


def _postgres(url: str, pool_size: int) -> Database:
    scheme, _, rest = url.partition("://")
    if scheme.partition("+")[0] not in ("postgres", "postgresql"):
        raise StartupError("the database URL must start with postgres:// or postgresql://; leave it out for SQLite")
    options = [pair for pair in parse_qsl(urlsplit(url).query) if pair[0] not in _FOREIGN_OPTIONS]
    dsn = f"postgresql://{rest.partition('?')[0]}?{urlencode(options)}"

    async def connect() -> Any:
        return await asyncpg.connect(dsn, timeout=_WAIT_SECONDS, command_timeout=_STATEMENT_SECONDS)

    # Two pools, so that writers who wait for a lock never keep a reader waiting.
    writers = max(1, pool_size // 2)
    readers = max(1, pool_size - writers)
    return Database(
        reader=_engine("postgresql+asyncpg://", readers, async_creator=connect, isolation_level="AUTOCOMMIT"),
        writer=_engine("postgresql+asyncpg://", writers, async_creator=connect),
        connect=connect,
    )


def _sqlite(path: Path, pool_size: int) -> Database:
    path.touch(mode=0o600)
    url = URL.create("sqlite+aiosqlite", database=str(path))
    reader = _engine(url, max(1, pool_size - 1), isolation_level="AUTOCOMMIT", connect_args={"timeout": _WAIT_SECONDS})
    writer = _engine(url, 1, connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None})

    @event.listens_for(writer.sync_engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        cursor = connection.cursor()
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    @event.listens_for(writer.sync_engine, "begin")
    def lock(connection: Connection) -> None:
        # The driver's own BEGIN comes with the first write, after the reads that the write depends on.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return Database(reader, writer)


@contextmanager
def _protocol_errors() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError, asyncpg.PostgresError, asyncpg.InterfaceError, OSError) as error:
        cause = getattr(error, "orig", None) or error
        state = getattr(cause, "sqlstate", None) or ""
        if _is_full(cause, state):
            raise StorageFull("the database is out of space") from cause
        if isinstance(error, exc.DBAPIError) and not _is_passing(error, state):
            raise
        logger.warning("The database is unavailable: %s", type(cause).__name__)
        raise Unavailable("the database is unavailable") from cause


def _is_full(cause: BaseException, state: str) -> bool:
    raised_in = getattr(cause.__cause__ or cause, "server_source_function", None)
    in_sqlite = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return state == _DISK_FULL or raised_in in _GROWING_A_FILE or in_sqlite


def _is_passing(error: exc.DBAPIError, state: str) -> bool:
    lost = error.connection_invalidated or isinstance(error, exc.OperationalError | exc.InterfaceError)
    return lost or state.startswith(_PASSING_STATES)
