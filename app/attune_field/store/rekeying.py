"""Take rows from under one data key and field to another. This must know every column that `Cover` is used on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, select

from attune_field.cipher import Cipher
from attune_field.store.contents import Row
from attune_field.store.reader import Reader, in_field
from attune_field.store.receipts import ENCRYPTED
from attune_field.store.secrecy import Cover
from attune_field.store.tables import units
from attune_field.store.units import PURGED

_UNITS_NAMED = {"entries": ("id",), "conflicts": ("unit_a", "unit_b")}
_SENSITIVE = select(units.c.id).where(
    in_field(units), units.c.classification == "SENSITIVE", units.c.id.in_(bindparam("ids", expanding=True))
)


async def sensitive_among(db: Reader, table: str, rows: Sequence[Row]) -> set[str]:
    """Of the units that these rows take their class from."""
    ids = [row[column] for row in rows for column in _UNITS_NAMED.get(table, ())]
    return {row["id"] for row in await db.all(_SENSITIVE, ids=ids)} if ids else set()


@dataclass(frozen=True)
class Rekeying:
    old: Cipher
    old_field: str
    new: Cipher | None
    new_field: str

    def apply(self, table: str, row: Row, sensitive: Collection[str] = ()) -> Row:
        """Raises Undecryptable."""
        if table == "receipts":
            return row | {column: self._of_receipt(row, row[column]) for column in ("digest", "answer")}
        if table == "units" and row["classification"] == "SENSITIVE" and row["status"] != PURGED:
            old, new = self._covers(row)
            texts = {column: self._text(row, column, row[column]) for column in ("body", "salt", "reason")}
            return row | texts | {"vectors": new.hide_vectors(old.show_vectors(row["vectors"]))}
        if not any(row[column] in sensitive for column in _UNITS_NAMED.get(table, ())):
            return row
        if table == "entries":
            return row | {"details": self._text(row, "details", row["details"])}
        if resolution := row["resolution"]:
            resolution = resolution | {"rationale": self._text(row, "rationale", resolution["rationale"])}
        return row | {"resolution": resolution, "escalation": self._text(row, "escalation", row["escalation"])}

    def _covers(self, row: Row) -> tuple[Cover, Cover]:
        assert self.new, "only receipts are ever left in clear"
        return Cover(self.old, self.old_field, row["id"]), Cover(self.new, self.new_field, row["id"])

    def _text(self, row: Row, column: str, text: str) -> str:
        old, new = self._covers(row)
        return new.hide(column, old.show(column, text))

    def _of_receipt(self, row: Row, text: str) -> str:
        if not text.startswith(ENCRYPTED):
            return text
        key = row["agent_id"], row["message_id"]
        clear = self.old.decrypt_text(text.removeprefix(ENCRYPTED), self.old_field, *key)
        return ENCRYPTED + self.new.encrypt_text(clear, self.new_field, *key) if self.new else clear
