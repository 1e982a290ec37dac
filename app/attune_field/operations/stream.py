"""A subscription's stream: the log itself, read from a cursor.

Nothing is queued for a reader, so a slow one costs no memory, and any node can take over at any cursor.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

from attune_field.node import Node
from attune_field.operations.access import Caller, act_as, identify
from attune_field.operations.notices import Subscriber, entity_of, notices
from attune_field.push.cursors import cursor_of, event_at
from attune_field.push.debounce import Debouncer
from attune_field.security.tokens import digest, new_token
from attune_field.store import agents, keys, log, subscriptions
from attune_field.store.log import Event
from attune_field.store.transaction import Transaction
from attune_protocol.authority import Authority
from attune_protocol.errors import InternalError, SubscriptionNotFound, Unauthenticated
from attune_protocol.subscriptions import Notification, Progress, Ticket

_PAGE = 100


class Stream:
    def __init__(self, subscriber: Subscriber, last: Event) -> None:
        self._subscriber = subscriber
        self._node = subscriber.caller.node
        self._last = last
        self._settled = last
        self._debouncer = Debouncer()

    @classmethod
    async def open(cls, caller: Caller, subscription_id: str, cursor: str | None) -> Self:
        subscriber = await _admit(caller, subscription_id)
        start = await log.at(caller.db, subscriber.subscription.position)
        if start is None:
            raise InternalError("the log lacks the event with which this subscription began")
        resumed = await event_at(caller.db, cursor) if cursor else start
        return cls(subscriber, resumed)

    async def frames(self) -> AsyncGenerator[Notification | Progress]:
        """Goes on until it is closed, or raises why the subscriber may listen no longer."""
        settings = self._node.settings
        report_at = time.monotonic() + settings.progress_seconds
        while True:
            woken = self._node.wakeups.watch(self._subscriber.caller.key.field)
            # Shielded, since a reader can hang up at any moment, and a cancelled query costs its connection.
            ready, at_head = await asyncio.shield(self._advance())
            for notification in ready:
                yield notification
            if ready or time.monotonic() >= report_at:
                if not ready:
                    yield Progress(cursor=cursor_of(self._settled))
                report_at = time.monotonic() + settings.progress_seconds
            if at_head:
                waits = [settings.poll_seconds, report_at - time.monotonic()]
                if (due := self._debouncer.next_due) is not None:
                    waits.append(due - time.time())
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(min(waits), 0.001)):
                        await woken.wait()

    async def _advance(self) -> tuple[list[Notification], bool]:
        now = time.time()
        events = await log.following(self._subscriber.caller.db, self._last, _PAGE)
        if events:
            # Whatever ends the right to listen is itself an event, so this check is never out of date.
            caller = await identify(self._node, self._subscriber.caller.token_hash)
            self._subscriber = await _admit(caller, self._subscriber.subscription.id)
        told = await notices(self._subscriber, events)
        delay = self._subscriber.subscription.debounce_ms / 1000
        ready: list[Notification] = []
        for event in events:
            if notification := told.get(event.position):
                ready += self._debouncer.release(event.at)
                self._debouncer.hold(entity_of(event), notification, event.at + delay if delay else 0)
            self._last = event
        at_head = len(events) < _PAGE
        ready += self._debouncer.release(now if at_head else self._last.at)
        # Progress may not pass a notification that is still held.
        if self._debouncer.next_due is None:
            self._settled = self._last
        elif ready:
            self._settled = await event_at(self._subscriber.caller.db, ready[-1].cursor)
        return ready, at_head


async def issue_ticket(caller: Caller, subscription_id: str) -> Ticket:
    await _admit(caller, subscription_id)
    ticket, seconds = new_token(), caller.node.settings.ticket_seconds

    async def work(tx: Transaction) -> None:
        keys.add_ticket(tx, digest(ticket), caller.token_hash, subscription_id, time.time() + seconds)

    await caller.node.store.write(caller.key.field, work)
    return Ticket(ticket=ticket, expires_in=seconds)


async def redeem_ticket(node: Node, ticket: str, subscription_id: str) -> Caller:
    token_hash = await keys.redeem_ticket(node.store.database, digest(ticket), subscription_id, time.time())
    if token_hash is None:
        raise Unauthenticated("the ticket is unknown, expired or for another subscription", "Ask for a new ticket.")
    return await identify(node, token_hash)


async def _admit(caller: Caller, subscription_id: str) -> Subscriber:
    subscription = await subscriptions.get(caller.db, subscription_id)
    agent = await agents.get(caller.db, subscription.agent_id) if subscription else None
    if subscription is None or agent is None or not caller.owns(agent):
        raise SubscriptionNotFound(f"there is no subscription {subscription_id!r}")
    actor = await act_as(caller.db, caller, agent.id, subscription.session_id)
    actor.require(Authority.OBSERVER, "listening")
    return Subscriber(caller, actor, subscription)
