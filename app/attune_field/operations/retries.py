"""A write is done once, however often it is sent. Its receipt is written in its own transaction."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import BaseModel

from attune_field.store import receipts
from attune_field.store.receipts import MessageKey, Receipt
from attune_field.store.transaction import Transaction
from attune_protocol.errors import DuplicateMessageId

A = TypeVar("A", bound=BaseModel)


def digest_of(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


async def once(
    tx: Transaction, key: MessageKey, digest: str, answer: type[A], work: Callable[[Transaction], Awaitable[A]]
) -> A:
    if receipt := await receipts.find(tx, key):
        if receipt.digest != digest:
            raise DuplicateMessageId(f"message id {key.message_id!r} was already used for another message")
        return answer.model_validate_json(receipt.answer)
    result = await work(tx)
    receipts.add(tx, key, Receipt(digest, result.model_dump_json()))
    return result
