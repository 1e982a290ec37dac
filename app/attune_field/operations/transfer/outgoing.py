"""Export a field, from one snapshot."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO

from attune_field.operations.transfer.format import Header, History, Progress, TransferError, Writer
from attune_field.settings import Settings
from attune_field.store import contents, facts, log, secrecy
from attune_field.store.reader import Reader
from attune_field.store.rekeying import Rekeying
from attune_field.store.snapshot import snapshot
from attune_field.store.vault import wrapped_key


@dataclass(frozen=True)
class Exported:
    header: Header
    other_fields: list[str]


async def export_field(
    settings: Settings, field: str, file: IO[bytes], progress: Progress, *, include_internal: bool
) -> Exported:
    async with snapshot(settings) as readers:
        if field not in readers:
            raise TransferError(f"there is no field {field!r}; --field takes one of: {', '.join(readers)}")
        db = readers[field]
        if not include_internal and (count := await contents.units_of_class(db, "INTERNAL", tombstones=False)):
            raise TransferError(
                f"field {field!r} has INTERNAL units ({count}), which are exported only on request, and an export "
                "is always whole; give --include-internal to write them, in clear"
            )
        header = await _header(db)
        try:
            await _write(db, header, Writer(file, header), progress)
        except ValueError as error:
            raise TransferError(f"{error}, so the export could not be imported; see 'attune verify'") from None
        return Exported(header, [each for each in readers if each != field])


async def _header(db: Reader) -> Header:
    # What is left of a purged unit's conflicts is still encrypted.
    if is_secret := await contents.units_of_class(db, "SENSITIVE", tombstones=True):
        await secrecy.prepare(db, "SENSITIVE")  # Better to learn now that the key which the file needs is lost.
    return Header(
        field=db.field,
        exported_at=datetime.now(UTC).isoformat(timespec="seconds"),
        genesis=await facts.genesis(db),
        head=await log.head(db),
        data_key=await wrapped_key(db.all) if is_secret else None,
        rows=await contents.counts(db),
    )


async def _write(db: Reader, header: Header, writer: Writer, progress: Progress) -> None:
    # Receipts are encrypted for any field's sake. With nothing SENSITIVE in this one, its file should need no key.
    cipher = await db.vault.open(db.all) if header.rows["receipts"] and not header.data_key else None
    opening = Rekeying(cipher, db.field, None, db.field) if cipher else None
    history, done = History(header), 0
    for table in header.rows:
        async for rows in contents.pages(db, table):
            for row in rows:
                if table == "events":
                    history.follow(row)
                writer.row(table, opening.apply(table, row) if opening else row)
            done += len(rows)
            progress(done, header.total)
    history.end()
    writer.end()
