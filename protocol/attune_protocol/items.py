"""Items: JSON objects that an agent keeps under a namespace and a key. All of it is ours."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from attune_protocol.memory import Asking, Limit, Repeatable
from attune_protocol.wire import MAX_EPOCH, Answer, Flag, Warned

# It has to fit into a row of a Postgres index, beside its field and its agent.
_NAMESPACE_BYTES = 1024


def _fits(labels: list[str]) -> list[str]:
    if sum(len(label.encode()) + 1 for label in labels) > _NAMESPACE_BYTES:
        raise ValueError(f"must be at most {_NAMESPACE_BYTES} bytes of UTF-8, counting one more for each label")
    return labels


Namespace = Annotated[list[Annotated[str, Field(min_length=1)]], AfterValidator(_fits)]
JsonObject = dict[str, JsonValue]


class ItemKey(Repeatable):
    namespace: Namespace
    key: Annotated[str, Field(max_length=1024)]


class PutItem(ItemKey):
    value: JsonObject
    text: str = ""
    """What a query finds it by, and all that others are shown of the value. Without it, it is not ranked."""
    shared: Flag = False
    """Whether other agents are given its text, as a note."""


class PutAnswer(Warned):
    id: str
    """That of its unit."""


class Item(Answer):
    namespace: list[str]
    key: str
    value: JsonObject
    created_at: datetime
    updated_at: datetime
    score: float | None = None
    """In a search with a query, if the item has a text: from 0 to 1."""


class GotItem(Answer):
    item: Item | None


class SearchItems(Asking):
    prefix: Namespace = []
    """The labels that a namespace must begin with."""
    query: str | None = None
    """It orders the items, and leaves none out. Without it, the last that was put comes first."""
    filter: JsonObject = {}
    """What the value must hold under each key. `$eq`, `$ne`, `$gt`, `$gte`, `$lt` and `$lte` compare."""
    limit: Limit = 10
    offset: Annotated[int, Field(ge=0, le=MAX_EPOCH, strict=True)] = 0


class Items(Answer):
    items: list[Item]


class ListNamespaces(Asking):
    prefix: Namespace = []
    after: Namespace | None = None
    """The last of the page before."""


class Namespaces(Answer):
    namespaces: list[list[str]]
    """Those that hold an item, in order."""
    has_more: bool
