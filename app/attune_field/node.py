"""One running process, and all that its operations share. A node serves any number of fields."""

import asyncio
from dataclasses import dataclass, field, replace

from attune_field.index.follower import FieldIndex
from attune_field.models.embedding import Embedding
from attune_field.push.wakeups import Wakeups
from attune_field.ranking.need import Need
from attune_field.ranking.ranker import Ranker
from attune_field.settings import Settings
from attune_field.store.log import Mark
from attune_field.store.store import Store
from attune_protocol.errors import InvalidCursor


@dataclass
class Node:
    settings: Settings
    store: Store
    wakeups: Wakeups
    ranker: Ranker
    operator_token: str = field(repr=False)
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    """The models are loaded, or could not be had."""
    embedding: Embedding | None = None
    degraded: str | None = None
    """Why there is no embedding."""
    _indexes: dict[str, FieldIndex] = field(default_factory=dict)

    @property
    def model(self) -> str | None:
        return self.embedding.name if self.embedding else None

    def use(self, embedding: Embedding) -> None:
        self.embedding, self.degraded = embedding, None
        self._indexes.clear()  # They were built without vectors.

    async def index(self, field: str, head: Mark) -> FieldIndex:
        """The field's index, holding the log at least up to `head`."""
        if field not in self._indexes:
            self._indexes[field] = FieldIndex(self.store.read(field), self.embedding)
        index = self._indexes[field]
        try:
            await index.catch_up(head)
        except InvalidCursor:  # The database was restored under this node.
            if self._indexes.get(field) is index:
                del self._indexes[field]
            return await self.index(field, head)
        return index

    async def embed(self, need: Need) -> Need:
        if not (embedding := self.embedding):
            return need
        vectors = await embedding.of_questions([topic.text for topic in need.topics])
        return replace(need, vectors=vectors, floor=embedding.floor)
