"""What belongs to a SENSITIVE unit is encrypted on its way into a column, and decrypted on its way out."""

from dataclasses import dataclass
from typing import Self

from attune_field.cipher import Cipher
from attune_field.store.reader import Reader
from attune_protocol.errors import InternalError


@dataclass(frozen=True)
class Cover:
    """For the columns of one row. Without a cipher, and for what is empty, it changes nothing."""

    cipher: Cipher | None
    field: str
    id: str

    @classmethod
    def of(cls, db: Reader, id: str, *classes: str) -> Self:
        """The vault is open by now if any is SENSITIVE: see `prepare`."""
        return cls(db.vault.opened if "SENSITIVE" in classes else None, db.field, id)

    def hide(self, column: str, text: str) -> str:
        return self.cipher.encrypt_text(text, self.field, self.id, column) if self.cipher and text else text

    def show(self, column: str, text: str) -> str:
        return self.cipher.decrypt_text(text, self.field, self.id, column) if self.cipher and text else text

    def hide_vectors(self, vectors: bytes) -> bytes:
        return self.cipher.encrypt(vectors, self.field, self.id, "vectors") if self.cipher and vectors else vectors

    def show_vectors(self, vectors: bytes) -> bytes:
        return self.cipher.decrypt(vectors, self.field, self.id, "vectors") if self.cipher and vectors else vectors


async def prepare(db: Reader, *classes: str) -> None:
    """Before rows of these classes are read. Another node may have made the data key since this one started."""
    if "SENSITIVE" in classes and not await db.vault.open(db.all):
        raise InternalError("the database holds SENSITIVE units, but has lost their data key")
