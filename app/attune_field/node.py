"""One running process, and all that its operations share. A node serves any number of fields."""

import asyncio
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from attune_field.allowances import Allowances
from attune_field.capacity import Capacity
from attune_field.index.follower import FieldIndex
from attune_field.index.residence import Residence
from attune_field.judging import Judging
from attune_field.models.embedding import Embedding
from attune_field.models.names import NameFinder
from attune_field.push.feed import Feed
from attune_field.push.wakeups import Wakeups
from attune_field.ranking.need import Need
from attune_field.ranking.ranker import Ranker
from attune_field.security.tokens import new_id
from attune_field.servings import Servings
from attune_field.settings import Settings
from attune_field.store import log
from attune_field.store.log import Event, Mark
from attune_field.store.mirror import Mirror
from attune_field.store.reader import Reader
from attune_field.store.store import Store
from attune_field.store.transaction import Transaction
from attune_field.traffic import Traffic


@dataclass
class Node:
    settings: Settings
    store: Store
    residence: Residence
    ranker: Ranker
    judging: Judging
    operator_token: str = field(repr=False)
    id: str = field(default_factory=lambda: new_id("node"))
    has_pgvector: bool | None = None
    """None until a field has needed it."""
    mirror: Mirror | None = None
    names: NameFinder | None = None
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    """The models are loaded, or could not be had."""
    ready_since: float = math.inf
    """By the monotonic clock."""
    warm: asyncio.Event = field(default_factory=asyncio.Event)
    """The default field is loaded, so that a proxy should send requests here."""
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    embedding: Embedding | None = None
    lacking: dict[str, str] = field(default_factory=dict)
    """For each model that could not be loaded, what that costs."""
    traffic: Traffic = field(default_factory=Traffic)
    allowances: Allowances = field(default_factory=Allowances)
    servings: Servings = field(default_factory=Servings)
    feeds: dict[str, Feed[Any]] = field(default_factory=dict)
    """For each field that has had a stream on this node."""
    briefed: LRUCache[tuple[str, ...], list[Event]] = field(default_factory=lambda: LRUCache(1024))
    """The stale notices in the last answers, by message."""
    fields_of_keys: LRUCache[str, str] = field(default_factory=lambda: LRUCache(4096))
    """By their hashes, the keys that were live when last seen. It grants nothing."""
    deferred: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when a unit is left for the backlog."""

    @cached_property
    def capacity(self) -> Capacity:
        return Capacity(self.settings)

    @cached_property
    def wakeups(self) -> Wakeups:
        return Wakeups(self.feeds)

    @property
    def model(self) -> str | None:
        return self.embedding.name if self.embedding else None

    @property
    def degraded(self) -> str | None:
        return " ".join(self.lacking.values()) or None

    def committed(self, tx: Transaction) -> None:
        if index := self.residence.loaded(tx.field):
            index.follow(tx)
        self.wakeups.committed(tx.field)

    def use(self, embedding: Embedding) -> None:
        self.embedding = embedding
        self.residence.use(embedding)

    def remembering(self, field: str, head_hash: str) -> Reader | None:
        index = self.residence.loaded(field)
        return index.db if index and index.mark.hash == head_hash else None

    async def index(self, field: str, head: Mark | None = None) -> FieldIndex:
        """The field's index, holding the log at least up to `head`, or else as it stands now."""
        return await self.residence.index(field, head or await log.head(self.store.read(field)))

    async def embed(self, need: Need) -> Need:
        if not (embedding := self.embedding):
            return need
        vectors = await embedding.of_questions([topic.text for topic in need.topics])
        return replace(need, vectors=vectors, floor=embedding.floor)
