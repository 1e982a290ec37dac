"""Someone who has been admitted to a stream, and what is worth keeping about them from one event to the next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from attune_field.index.follower import FieldIndex
from attune_field.models.embedding import Embedding
from attune_field.operations.access import Actor, Caller, act_as, identify
from attune_field.push.feed import Page
from attune_field.ranking.audience import Sight
from attune_field.ranking.need import Need
from attune_field.store import agents, subscriptions
from attune_field.store.log import Event
from attune_field.store.subscriptions import Subscription
from attune_protocol.authority import Authority
from attune_protocol.errors import SubscriptionNotFound

_HARMLESS = ("memory.", "conflict.", "context.", "task.", "handoff.", "key.issued")
_OF_ONE_AGENT = ("agent.", "subscription.", "session.created", "session.joined", "session.left")
_LOOKED_THROUGH = 2000
"""Of more events than this, it is quicker to admit a subscriber again than to look for what has changed."""


class Subscriber:
    def __init__(self, caller: Caller, actor: Actor, subscription: Subscription) -> None:
        self.caller, self.actor, self.subscription = caller, actor, subscription
        self.sight = Sight(actor.viewer.sees)
        self.admitted_through = caller.head
        """Up to where in the log nothing has changed its right to listen, or what it sees and wants."""
        self._need = Need.of(actor.id, actor.agent.role, actor.agent.interests)
        self._embedded_by: Embedding | None = None

    @classmethod
    async def admit(cls, caller: Caller, subscription_id: str) -> Self:
        subscription = await subscriptions.get(caller.db, subscription_id)
        agent = await agents.get(caller.lately, subscription.agent_id) if subscription else None
        if subscription is None or agent is None or not caller.owns(agent):
            raise SubscriptionNotFound(f"there is no subscription {subscription_id!r}")
        actor = await act_as(caller.lately, caller, agent.id, subscription.session_id)
        actor.require(Authority.OBSERVER, "listening")
        return cls(caller, actor, subscription)

    async def admitted_again(self) -> Self:
        return await self.admit(await identify(self.caller.node, self.caller.token_hash), self.subscription.id)

    @property
    def is_embedded(self) -> bool:
        return self._embedded_by is self.caller.node.embedding

    async def embed(self) -> None:
        """If the embedder fails, the need is matched by keyword until a later try succeeds."""
        embedding = self.caller.node.embedding
        self._need = await self.caller.node.embed(self._need)
        self._embedded_by = None if self._need.vectors is None else embedding

    def need(self, index: FieldIndex) -> Need:
        """That of an ATTUNE which gives the agent's role and nothing else."""
        board = index.board(self.actor.session_id)
        if (task_id := board.current(self.actor.id)) != self._need.task_id:
            self._need = replace(self._need, task_id=task_id, prerequisites=board.prerequisites(task_id))
        return self._need

    def is_affected_by(self, event: Event) -> bool:
        if event.kind.startswith(_OF_ONE_AGENT):
            return event.agent_id == self.actor.id
        if event.kind.startswith("session."):
            return event.session_id == self.actor.session_id
        if event.kind.startswith("key."):
            return bool(event.facts["key_id"] == self.caller.key.id)
        return True


async def in_doubt(subscribers: Sequence[Subscriber], page: Page) -> set[Subscriber]:
    """Those who must be admitted again. Whatever changes an admission is itself an event.

    It is the log's head that counts, however old the page: a revoked key gets nothing more of its backlog.
    """
    if not subscribers:
        return set()
    since = min(each.admitted_through.position for each in subscribers)
    if not page.at_head or since < page.events[0].position:
        page = await Page.read(subscribers[0].caller.db, since, _LOOKED_THROUGH)
    changes = [event for event in page.events if not event.kind.startswith(_HARMLESS)]
    doubted = set()
    for each in subscribers:
        known = each.admitted_through  # A restored log may lack it.
        news = (event for event in changes if event.position > known.position)
        if page.at_head and page.holds(known) and not any(map(each.is_affected_by, news)):
            each.admitted_through = page.events[-1]
        else:
            doubted.add(each)
    return doubted
