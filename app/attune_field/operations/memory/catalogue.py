"""Every verb of the memory, for the doors to find."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel

from attune_field.operations.access import Caller
from attune_field.operations.memory import (
    empathy,
    forget,
    item_search,
    items,
    lifecycle,
    remember,
    search,
    status,
    working,
)
from attune_field.operations.memory.errand import Errand
from attune_field.security.screening import screen
from attune_protocol.memory import Asking
from attune_protocol.validation import parse


@dataclass(frozen=True)
class Verb:
    rule: Callable[[Errand, Any], Awaitable[BaseModel]]
    summary: str
    writes: bool = True

    @property
    def name(self) -> str:
        return self.rule.__name__

    @cached_property
    def request(self) -> type[Asking]:
        request: type[Asking] = list(get_type_hints(self.rule).values())[1]
        return request

    @property
    def answer(self) -> type[BaseModel]:
        answer: type[BaseModel] = get_type_hints(self.rule)["return"]
        return answer

    async def perform(self, caller: Caller, message: Any) -> BaseModel:
        settings = caller.node.settings
        # A value has a limit of its own, in bytes. It is never in more parts than that.
        is_large = self.rule in (working.stash, items.put_item)
        most = settings.max_working_bytes if is_large else settings.max_content_bytes
        screen(message, settings.model_copy(update={"max_content_bytes": most, "max_values": most}))
        request = parse(self.request, message)
        room = caller.node.capacity.writes.holding(caller.key.field) if self.writes else nullcontext()
        with room, caller.node.traffic.request():
            return await self.rule(await Errand.open(caller, request), request)


VERBS = (
    Verb(working.stash, "Keep a working value"),
    Verb(working.retrieve, "Read a working value", writes=False),
    Verb(working.keys, "List the keys of working values", writes=False),
    Verb(working.discard, "Drop working values"),
    Verb(remember.remember, "Store a note or a pattern"),
    Verb(lifecycle.recall, "Read a note or a pattern", writes=False),
    Verb(search.search, "Search or list notes and patterns", writes=False),
    Verb(lifecycle.promote, "Share a pattern with every session"),
    Verb(lifecycle.report, "Say how using a pattern went"),
    Verb(forget.forget, "Erase a note or a pattern"),
    Verb(items.put_item, "Keep an object under a namespace and a key"),
    Verb(items.get_item, "Read an item", writes=False),
    Verb(items.delete_item, "Erase an item, with its earlier values"),
    Verb(item_search.search_items, "Search or list the items under a prefix", writes=False),
    Verb(item_search.list_namespaces, "List the namespaces that hold items", writes=False),
    Verb(empathy.empathy, "Read or set an agent's empathy level"),
    Verb(status.status, "Show what the memory runs on and holds", writes=False),
)
