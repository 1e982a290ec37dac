"""One envelope on its way through an operation."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from attune_field.node import Node
from attune_field.operations.access import Actor, Caller, act_as, claim
from attune_field.security.screening import screen
from attune_field.store import receipts
from attune_field.store.reader import Reader
from attune_field.store.receipts import MessageKey, Receipt
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.envelope import Envelope
from attune_protocol.errors import DuplicateMessageId, InvalidEnvelope
from attune_protocol.validation import parse

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class Call:
    caller: Caller
    envelope: Envelope
    base_url: str
    """Where the caller reached the Field."""

    @classmethod
    def open(cls, caller: Caller, operation: str, message: Any, base_url: str = "") -> Self:
        settings = caller.node.settings
        if isinstance(message, dict):
            screen(message, settings)
        envelope = parse(Envelope, message)
        if envelope.operation != operation:
            raise InvalidEnvelope(f"operation: {envelope.operation} was sent to the route of {operation}")
        if envelope.epoch > caller.head.epoch + settings.max_epoch_lead:
            raise InvalidEnvelope(
                f"epoch: more than {settings.max_epoch_lead} ahead of the field's clock, {caller.head.epoch}",
                "Send the epoch of the Field's last answer, or 0.",
            )
        return cls(caller, envelope, base_url)

    @property
    def node(self) -> Node:
        return self.caller.node

    @property
    def key(self) -> MessageKey:
        return MessageKey(self.envelope.agent_id, self.envelope.id)

    @property
    def sender(self) -> tuple[str, str | None]:
        return self.envelope.agent_id, self.envelope.session_id

    async def actor(self, db: Reader, authority: Authority) -> Actor:
        actor = await act_as(db, self.caller, *self.sender)
        actor.require(authority, self.envelope.operation)
        return actor

    async def writer(self, db: Reader, authority: Authority) -> Actor:
        """For a write that a paused or ended session refuses."""
        actor = await self.actor(db, authority)
        actor.require_writable()
        return actor

    async def write(
        self,
        answer: type[A],
        work: Callable[[Transaction], Awaitable[A]],
        check_owner: Callable[[Transaction], Awaitable[object]] | None = None,
    ) -> A:
        """Do `work` once, however often the message is sent. Its receipt is written in the same transaction."""
        envelope, key = self.envelope, self.key
        # Not the epoch: a client may have moved its clock on before it retries.
        content = json.dumps([envelope.operation, envelope.session_id, envelope.payload], sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()

        async def once(tx: Transaction) -> A:
            if not tx.changes and (remembered := self.node.remembering(tx.field, tx.began_at)):
                tx.memo.update(remembered.memo)
            await (check_owner or self._check_owner)(tx)
            if receipt := await receipts.find(tx, key):
                if receipt.digest != digest:
                    raise DuplicateMessageId(f"message id {envelope.id!r} was already used for another message")
                return answer.model_validate_json(receipt.answer)
            result = await work(tx)
            receipts.add(tx, key, Receipt(digest, result.model_dump_json()))
            return result

        return await self.node.store.write(self.caller.key.field, once, key)

    async def _check_owner(self, tx: Transaction) -> None:
        await claim(tx, self.caller, *self.sender)
