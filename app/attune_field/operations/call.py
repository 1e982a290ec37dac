"""One envelope on its way through an operation."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from attune_field.node import Node
from attune_field.operations import cleaning
from attune_field.operations.access import Actor, Caller, act_as, claim
from attune_field.operations.retries import A, digest_of, once
from attune_field.security.screening import screen
from attune_field.security.scrubbing import Scrubbed
from attune_field.store.reader import Reader
from attune_field.store.receipts import MessageKey
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.envelope import Envelope
from attune_protocol.errors import InvalidEnvelope
from attune_protocol.validation import parse
from attune_protocol.wire import Warned, WriteWarning


@dataclass(frozen=True)
class Call:
    caller: Caller
    envelope: Envelope
    base_url: str
    """Where the caller reached the Field."""
    warnings: Sequence[WriteWarning] = ()
    """For its answer: what was taken out of the payload."""
    is_scrubbed: bool = False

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

    async def masked(self) -> Self:
        clean = await cleaning.masked(self.node, self.envelope.payload)
        if not clean.found:
            return self
        envelope = self.envelope.model_copy(update={"payload": clean.value})
        return replace(self, envelope=envelope, warnings=cleaning.of_masking(clean))

    def after_scrubbing(self, clean: Scrubbed) -> Self:
        return replace(self, warnings=[*self.warnings, *cleaning.of_scrubbing(clean)], is_scrubbed=True)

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
        """Do `work` once, however often the message is sent."""
        # Not the epoch: a client may have moved its clock on before it retries.
        digest = digest_of(self.envelope.operation, self.envelope.session_id, self.envelope.payload)

        async def warned(tx: Transaction) -> A:
            if isinstance(result := await work(tx), Warned):
                result.warnings = [*self.warnings, *result.warnings]
            return result

        async def checked(tx: Transaction) -> A:
            if not tx.changes and (remembered := self.node.remembering(tx.field, tx.began_at)):
                tx.memo.update(remembered.memo)
            await (check_owner or self._check_owner)(tx)
            return await once(tx, self.key, digest, answer, warned)

        return await self.node.store.write(self.caller.key.field, checked, self.key)

    async def _check_owner(self, tx: Transaction) -> None:
        await claim(tx, self.caller, *self.sender)
