"""All that a signed-in console can ask for. These belong to its page, and are no part of the public API."""

from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from pydantic import BaseModel

from attune_field.operations import audit, keys
from attune_field.operations.access import Caller
from attune_field.operations.oversight import boards, deeds, feed, inbox, preview, pulse, trace
from attune_protocol.audit import Action
from attune_protocol.wire import Name, Payload

Verb = Callable[[Caller, Any], Awaitable[BaseModel]]

_ACCESSES = 100


class _Accesses(Payload):
    unit_id: Name | None = None
    by: Name | None = None
    action: Action | None = None
    cursor: str | None = None


class _OfKey(Payload):
    key_id: Name


async def _trail(caller: Caller, wanted: _Accesses) -> BaseModel:
    return await audit.trail(caller, None, limit=_ACCESSES, **dict(wanted))


async def _keys(caller: Caller, _: Payload) -> BaseModel:
    return await keys.list_keys(caller)


async def _rotate(caller: Caller, request: _OfKey) -> BaseModel:
    return await keys.rotate(caller, request.key_id)


async def _revoke(caller: Caller, request: _OfKey) -> BaseModel:
    return await keys.revoke(caller, request.key_id)


VERBS: dict[str, Verb] = {
    "pulse": pulse.pulse,
    "feed": feed.feed,
    "inbox": inbox.inbox,
    "case": inbox.case,
    "preview": preview.preview,
    "trace": trace.trace,
    "served": trace.served_before,
    "reveal": trace.reveal,
    "tasks": boards.task_board,
    "patterns": boards.pattern_board,
    "trail": _trail,
    "keys": _keys,
    "rule": deeds.rule,
    "dismiss": deeds.dismiss,
    "direct": deeds.direct,
    "withdraw": deeds.withdraw,
    "promote": deeds.promote,
    "issue": keys.issue,
    "rotate": _rotate,
    "revoke": _revoke,
}


def request_of(verb: Verb) -> type[BaseModel]:
    request: type[BaseModel] = list(get_type_hints(verb).values())[1]
    return request
