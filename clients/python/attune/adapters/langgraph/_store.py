"""LangGraph's store interface, on the items of one agent."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from attune import sync
from attune._agent import Agent
from attune._link import A
from attune._membership import new_id
from attune.adapters._bridge import Bridge
from attune.adapters.langgraph._text import as_hint, as_json, text_of
from attune_protocol.items import GotItem, Items, Namespaces, PutAnswer
from attune_protocol.memory import ForgetAnswer

logger = logging.getLogger("attune")

_LARGEST_PAGE = 1000
_AT_ONCE = 16


class AttuneStore(BaseStore):
    """Every store of the same agent id, in any process, holds the same items.

    Other agents attune to those that are put under a prefix in `share`, in which "*" stands for any one label.
    """

    def __init__(self, agent: Agent | sync.Agent, *, share: Iterable[tuple[str, ...]] = ()) -> None:
        self._shared = list(share)
        if not all(isinstance(each, tuple) and all(isinstance(label, str) for label in each) for each in self._shared):
            raise TypeError('share: must be a list of namespace prefixes, such as [("team",)]')
        self._bridge = Bridge(agent)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._bridge.wait(partial(self._batch, list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._bridge.run(partial(self._batch, list(ops)))

    async def _batch(self, ops: list[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads come before the writes, and the last write to a key wins."""
        for op in ops:
            _check(op)
        reads = {place: op for place, op in enumerate(ops) if not isinstance(op, PutOp)}
        writes = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}
        results = dict(zip(reads, await self._together(list(reads.values())), strict=True))
        await self._together(list(writes.values()))
        return [results.get(place) for place in range(len(ops))]

    async def _together(self, ops: Sequence[Op]) -> list[Result]:
        results: list[Result] = []
        for start in range(0, len(ops), _AT_ONCE):
            # All are waited for, so that no write lands after its batch has failed.
            for outcome in await asyncio.gather(
                *map(self._perform, ops[start : start + _AT_ONCE]), return_exceptions=True
            ):
                if isinstance(outcome, BaseException):
                    raise outcome
                results.append(outcome)
        return results

    async def _perform(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return await self._get(op)
        if isinstance(op, SearchOp):
            return await self._search(op)
        if isinstance(op, ListNamespacesOp):
            return await self._list_namespaces(op)
        await self._write(op)
        return None

    async def _get(self, op: GetOp) -> Item | None:
        item = (await self._post(GotItem, "get_item", namespace=op.namespace, key=op.key)).item
        return Item(**item.model_dump(exclude={"score"})) if item else None

    async def _write(self, op: PutOp) -> None:
        place = {"namespace": op.namespace, "key": op.key, "request_id": new_id()}
        if op.value is None:
            await self._post(ForgetAnswer, "delete_item", **place)
            return
        value = as_json(op.value)
        shared = any(_begins(op.namespace, prefix) for prefix in self._shared)
        answer = await self._post(
            PutAnswer, "put_item", **place, value=value, text=text_of(value, op.index), shared=shared
        )
        for warning in answer.warnings:
            logger.warning("An item was changed as it was stored: %s", warning.message)

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        asked = {"prefix": op.namespace_prefix, "query": as_hint(op.query), "filter": op.filter or {}}
        found: list[SearchItem] = []
        for done in range(0, op.limit, _LARGEST_PAGE):
            limit = min(op.limit - done, _LARGEST_PAGE)
            page = await self._post(Items, "search_items", **asked, limit=limit, offset=op.offset + done)
            found += [SearchItem(**item.model_dump()) for item in page.items]
            if len(page.items) < limit:
                break
        return found

    async def _list_namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        # The Field narrows them by the labels before the first wildcard.
        prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
        fixed = list(takewhile(lambda label: label != "*", prefix))
        found: dict[tuple[str, ...], None] = {}
        after = None
        while len(found) < op.offset + op.limit:
            page = await self._post(Namespaces, "list_namespaces", prefix=fixed, after=after)
            matching = (each for each in page.namespaces if all(_meets(each, condition) for condition in conditions))
            found |= dict.fromkeys(tuple(each[: op.max_depth]) for each in matching)
            if not page.has_more:
                break
            after = page.namespaces[-1]
        return list(found)[op.offset : op.offset + op.limit]

    async def _post(self, answer: type[A], verb: str, **body: Any) -> A:
        agent = self._bridge.agent
        return await agent._link.request(answer, "POST", f"/v1/memory/{verb}", {"agent_id": agent.id, **body})


def _check(op: object) -> None:
    if isinstance(op, PutOp):
        if op.ttl is not None:
            raise NotImplementedError("ttl: an AttuneStore does not expire items")
        if not isinstance(op.value, Mapping | None):
            raise TypeError(f"value: must be a dict, not {type(op.value).__name__}")
        if isinstance(op.index, str):
            raise TypeError("index: must be False or a list of paths")
    elif isinstance(op, SearchOp | ListNamespacesOp):
        if min(op.limit, op.offset, getattr(op, "max_depth", None) or 0) < 0:
            raise ValueError("limit, offset and max_depth must not be negative")
    elif not isinstance(op, GetOp):
        raise ValueError(f"{type(op).__name__} is no operation of a store")


def _meets(namespace: Sequence[str], condition: MatchCondition) -> bool:
    step = {"prefix": 1, "suffix": -1}[condition.match_type]
    return _begins(namespace[::step], condition.path[::step])


def _begins(namespace: Sequence[str], prefix: Sequence[str]) -> bool:
    pairs = zip(prefix, namespace, strict=False)
    return len(namespace) >= len(prefix) and all(wanted in ("*", label) for wanted, label in pairs)
