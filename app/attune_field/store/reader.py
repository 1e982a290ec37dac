"""Reading from one field."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Executable, RowMapping, Table, bindparam

from attune_field.store.database import Database
from attune_field.store.vault import Vault

_LOT = 2000


def in_field(table: Table) -> ColumnElement[bool]:
    """Keeps a statement to the field of whichever reader runs it."""
    return table.c.field == bindparam("this_field")


def in_lots(ids: Collection[str]) -> list[list[str]]:
    """A statement takes only so many parameters."""
    listed = list(ids)
    return [listed[start : start + _LOT] for start in range(0, len(listed), _LOT)]


class Reader:
    """Takes a connection for one statement at a time, so none is held while a model runs or a client reads."""

    def __init__(self, database: Database, vault: Vault, field: str, memo: dict[Any, Any] | None = None) -> None:
        self._database = database
        self.vault = vault
        self.field = field
        self._memo = memo

    @property
    def memo(self) -> dict[Any, Any]:
        """For look-ups that are worth keeping. A plain reader keeps none."""
        return {} if self._memo is None else self._memo

    def remembering(self) -> "Reader":
        return Reader(self._database, self.vault, self.field, {})

    async def all(self, statement: Executable, **values: Any) -> Sequence[RowMapping]:
        return (await self._database.query(statement, {"this_field": self.field, **values})).mappings().all()

    async def first(self, statement: Executable, **values: Any) -> RowMapping | None:
        rows = await self.all(statement, **values)
        return rows[0] if rows else None

    async def number(self, statement: Executable, **values: Any) -> int:
        (row,) = await self.all(statement, **values)
        (name,) = row
        return int(row[name])
