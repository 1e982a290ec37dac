"""The routes of the two-tier memory, one method each. `attune.memory` and the MCP tools are built on this."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attune._link import A, Link, given
from attune._membership import new_id
from attune_protocol.memory import (
    DiscardAnswer,
    EmpathyAnswer,
    Entry,
    EntryPage,
    EntryState,
    ForgetAnswer,
    MemoryStatus,
    Recalled,
    Stage,
    StashAnswer,
    WorkingKeys,
    WorkingValue,
)
from attune_protocol.units import Classification


class Memories:
    """Made by `Field.memories`."""

    def __init__(self, link: Link, agent_id: str | None, authority: int | None) -> None:
        self._link = link
        self._asking = given(agent_id=agent_id, authority=authority)

    async def stash(self, key: str, value: Any, *, ttl_seconds: float | None = None, scope: str = "") -> StashAnswer:
        """Keep any JSON value in working memory, by default for an hour."""
        return await self._post(StashAnswer, "stash", {"value": value}, key=key, ttl_seconds=ttl_seconds, scope=scope)

    async def retrieve(self, key: str, *, scope: str = "") -> WorkingValue:
        return await self._post(WorkingValue, "retrieve", key=key, scope=scope)

    async def keys(self, *, scope: str = "") -> list[str]:
        """Those of the working values, in order."""
        return (await self._post(WorkingKeys, "keys", scope=scope)).keys

    async def discard(self, key: str | None = None, *, scope: str = "", everyone: bool = False) -> int:
        """Drop one working value, a whole scope, or with authority 8 everyone's. Returns how many went."""
        answer = await self._post(DiscardAnswer, "discard", key=key, scope=scope, everyone=everyone, **_once())
        return answer.discarded

    async def remember(
        self,
        value: Any,
        *,
        key: str | None = None,
        pattern_type: str | None = None,
        name: str | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        confidence: float | None = None,
        promoted: bool = False,
        ttl_seconds: float | None = None,
        classification: Classification | None = None,
        auto_classify: bool = True,
    ) -> EntryState:
        """Store a pattern, which is staged unless it is `promoted`, or without a `pattern_type` a note under a key."""
        rest = given(key=key, pattern_type=pattern_type, name=name, description=description, metadata=metadata)
        rest |= given(confidence=confidence, promoted=promoted, ttl_seconds=ttl_seconds)
        rest |= given(classification=classification, auto_classify=auto_classify)
        return await self._post(EntryState, "remember", {"value": value}, **rest, **_once())

    async def recall(
        self, id: str | None = None, *, key: str | None = None, check_permissions: bool = True
    ) -> Entry | None:
        """An entry, by its id or by one's own key. For a pattern this counts as a weak success."""
        answer = await self._post(Recalled, "recall", id=id, key=key, check_permissions=check_permissions, **_once())
        return answer.entry

    async def search(
        self,
        query: str | None = None,
        *,
        kind: Literal["pattern", "note"] | None = None,
        pattern_type: str | None = None,
        classifications: Sequence[Classification] | None = None,
        stages: Sequence[Stage] | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> EntryPage:
        """The entries that bear on a query, the best first. Without one, a page of the newest."""
        wanted = given(kind=kind, pattern_type=pattern_type, classifications=classifications, stages=stages)
        return await self._post(EntryPage, "search", query=query, limit=limit, cursor=cursor, **wanted)

    async def promote(
        self, id: str, *, classification: Classification | None = None, auto_classify: bool = True
    ) -> EntryState:
        """Share a pattern with every session. It keeps its id, so repeating this makes no copy."""
        rest = given(classification=classification, auto_classify=auto_classify)
        return await self._post(EntryState, "promote", id=id, **rest, **_once())

    async def report(self, id: str, *, success: bool) -> EntryState:
        """Say how using a pattern went, which may move it to another stage."""
        return await self._post(EntryState, "report", id=id, success=success, **_once())

    async def forget(self, id: str | None = None, *, key: str | None = None) -> int:
        """Erase an entry as a purge does, with all earlier values of its key. Returns how many went."""
        return (await self._post(ForgetAnswer, "forget", id=id, key=key, **_once())).erased

    async def empathy(self, level: int | None = None) -> EmpathyAnswer:
        """Read or set how much ATTUNE volunteers to this agent."""
        return await self._post(EmpathyAnswer, "empathy", level=level)

    async def status(self) -> MemoryStatus:
        return await self._post(MemoryStatus, "status")

    async def _post(self, answer: type[A], route: str, always: Mapping[str, Any] | None = None, **optional: Any) -> A:
        body = {**self._asking, **(always or {}), **given(**optional)}
        return await self._link.request(answer, "POST", f"/v1/memory/{route}", body)


def _once() -> dict[str, Any]:
    return {"request_id": new_id()}
