"""Import a field: all of it or nothing, and never over other data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from pydantic import ValidationError

from attune_field.cipher import MASTER_FILE, Cipher, Undecryptable, master_keys
from attune_field.operations.access import OPERATOR
from attune_field.operations.master_key import unlock
from attune_field.operations.transfer.format import Header, Line, Progress, Reader, TransferError
from attune_field.settings import Settings
from attune_field.store import facts, log
from attune_field.store.arrival import Arrival, arrival
from attune_field.store.contents import Row
from attune_field.store.migrate import migrate
from attune_field.store.rekeying import Rekeying, sensitive_among
from attune_field.store.store import Store
from attune_field.store.vault import unwrap
from attune_protocol.administration import DEFAULT_FIELD, KeyRequest

SOURCE_KEY = "ATTUNE_SOURCE_MASTER_KEY"

_BATCH_ROWS = 500
_BATCH_BYTES = 4 * 2**20
_NO_TOKEN = "none"


@dataclass(frozen=True)
class Imported:
    header: Header
    field: str
    was_there: bool


async def import_field(
    settings: Settings, field: str | None, file: IO[bytes], progress: Progress, source_key: str | None
) -> Imported:
    reader = Reader(file)
    header = reader.header
    field = _checked_name(field or header.field, header)
    source = _source_cipher(header, settings, source_key)
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        store = Store(settings)
    except OSError as error:
        raise TransferError(f"cannot use the data directory {settings.data_dir}: {error.strerror}") from error
    try:
        await migrate(store.database)
        if source and not settings.master_key:
            await _find_master_key(store, settings)
        async with arrival(store, field) as db:
            if not (was_there := await _holds_already(db, header)):
                await _require_empty(db, header)
                await db.start_over(header.genesis, header.head)
                rekeying = Rekeying(source, header.field, await db.cipher(), field) if source else None
                await _fill(db, reader, rekeying, progress)
        for done, _ in enumerate(reader.lines() if was_there else (), 1):  # A damaged copy should not pass for good.
            progress(done, header.total)
    finally:
        await store.close()
    return Imported(header, field, was_there)


def _checked_name(field: str, header: Header) -> str:
    try:
        KeyRequest(name=OPERATOR, authority=0, field=field)
    except ValidationError:
        raise TransferError("a field's name is up to 64 letters, digits, '_', '.' and '-'") from None
    if field == DEFAULT_FIELD != header.field:
        raise TransferError(f"field {header.field!r} has no operator key, so it cannot become {DEFAULT_FIELD!r}")
    return field


def _source_cipher(header: Header, settings: Settings, source_key: str | None) -> Cipher | None:
    if header.data_key is None:
        return None
    masters = [Cipher.of(source_key, SOURCE_KEY)] if source_key else master_keys(settings)
    if key := unwrap(header.data_key, masters):
        return Cipher.of(key, "the export's data key")
    problem = f"{SOURCE_KEY} does not open them" if source_key else "this Field's master key does not open them"
    raise TransferError(
        f"the export has SENSITIVE units, and {problem}; set {SOURCE_KEY} to the master key that the source had on "
        f"{header.exported_at[:10]}: its ATTUNE_MASTER_KEY, or what is in its {MASTER_FILE}"
    )


async def _find_master_key(store: Store, settings: Settings) -> None:
    if not master_keys(settings) and await store.fields():
        # A key that was made here would bind the database, and its nodes could not start again.
        raise TransferError(
            f"the target's master key is not in {settings.data_dir}; set ATTUNE_MASTER_KEY to that of its nodes"
        )
    await unlock(store, settings)


async def _holds_already(db: Arrival, header: Header) -> bool:
    """A hash names a whole history. The field may have gone on from there."""
    event = await log.at(db, header.head.position)
    return (event.hash if event else await facts.genesis(db)) == header.head.hash


async def _require_empty(db: Arrival, header: Header) -> None:
    logged = [(event.kind, event.facts.get("key_id")) for event in await log.after(db, 0, 2)]
    if logged in ([], [("key.issued", OPERATOR)]) and await db.tables_in_use() <= {"events", "keys"}:
        return
    what = "another state of this field" if await facts.genesis(db) == header.genesis else "other data"
    raise TransferError(
        f"field {db.field!r} holds {what}, which an import never overwrites; "
        "import into a new database, or under another name with --field"
    )


async def _fill(db: Arrival, reader: Reader, rekeying: Rekeying | None, progress: Progress) -> None:
    for batch in _batches(reader.lines()):
        table, rows = batch[0].table, [line.row for line in batch]
        if table == "keys":
            rows = await _own_keys(db, rows)
        if rekeying:
            sensitive = await sensitive_among(db, table, rows)
            rows = [_rekeyed(rekeying, line, row, sensitive) for line, row in zip(batch, rows, strict=True)]
        try:
            await db.add(table, rows)
        except ValueError as error:
            raise TransferError(f"lines {batch[0].number} to {batch[-1].number}: {error}") from None
        progress(batch[-1].number - 1, reader.header.total)


async def _own_keys(db: Arrival, rows: list[Row]) -> list[Row]:
    """A token is looked up before its field is known, so it must open only one."""
    if other := await db.other_field_of([row["id"] for row in rows if row["id"] != OPERATOR]):
        raise TransferError(f"the export's keys belong to field {other!r} here, and a key opens only one field")
    if db.field == DEFAULT_FIELD:
        return rows
    return [row | {"token_hash": _NO_TOKEN} if row["id"] == OPERATOR else row for row in rows]


def _rekeyed(rekeying: Rekeying, line: Line, row: Row, sensitive: set[str]) -> Row:
    try:
        return rekeying.apply(line.table, row, sensitive)
    except Undecryptable:
        raise TransferError(f"line {line.number}: it does not decrypt, so it was altered") from None


def _batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    batch: list[Line] = []
    size = 0
    for line in lines:
        if batch and (line.table != batch[0].table or len(batch) == _BATCH_ROWS or size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(line)
        size += line.size
    if batch:
        yield batch
