"""All the rows of one field, table by table, as plain JSON values."""

import base64
from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import JSON, Column, LargeBinary, Table, func, select, tuple_

from attune_field.store import tables
from attune_field.store.reader import Reader, in_field
from attune_field.store.units import PURGED

Row = dict[str, Any]

_OF_THE_DATABASE = ("duties", "fields", "offloads", "vault")
# Keys, so that a clash is met at once. Units, because their class says what else is encrypted.
_FIRST = ("keys", "events", "units")
TABLES: dict[str, Table] = {
    name: tables.metadata.tables[name]
    for name in (*_FIRST, *sorted(tables.metadata.tables))
    if name not in _OF_THE_DATABASE
}
COLUMNS = {name: [each for each in table.c if each.name != "field"] for name, table in TABLES.items()}

_PAGE = 500
_PAGE_OF_LARGE_ROWS = 50


async def counts(db: Reader) -> dict[str, int]:
    return {name: await db.number(select(func.count()).where(in_field(table))) for name, table in TABLES.items()}


async def units_of_class(db: Reader, classification: str, *, tombstones: bool) -> int:
    units = tables.units
    statement = select(func.count()).where(in_field(units), units.c.classification == classification)
    return await db.number(statement if tombstones else statement.where(units.c.status != PURGED))


async def pages(db: Reader, name: str) -> AsyncIterator[list[Row]]:
    """`db` must be a snapshot."""
    table = TABLES[name]
    order = [table.c.position] if name == "units" else [each for each in table.primary_key if each.name != "field"]
    size = _PAGE_OF_LARGE_ROWS if name == "working" else _PAGE
    statement = first = select(*COLUMNS[name]).where(in_field(table)).order_by(*order).limit(size)
    while rows := await db.all(statement):
        yield [dict(row) for row in rows]
        statement = first.where(tuple_(*order) > tuple(rows[-1][each.name] for each in order))


def to_json(row: Row) -> Row:
    return {
        name: base64.b64encode(value).decode() if isinstance(value, bytes) else value for name, value in row.items()
    }


def from_json(table: str, row: Row) -> Row:
    """Raises ValueError. A column that the row lacks was added since, and is null."""
    known = {column.name: _value(column, row.get(column.name)) for column in COLUMNS[table]}
    if unknown := row.keys() - known.keys():
        raise ValueError(f"this release knows no column {min(unknown)!r} in {table}")
    return known


def _value(column: Column[Any], value: Any) -> Any:
    if value is None:
        if column.nullable:
            return None
    elif isinstance(column.type, LargeBinary):
        if isinstance(value, str):
            return base64.b64decode(value, validate=True)
    elif isinstance(column.type, JSON) or type(value) is column.type.python_type:
        return value
    raise ValueError(f"{column} is missing, or of the wrong type")
