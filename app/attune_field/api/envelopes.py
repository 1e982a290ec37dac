"""`POST /v1/<operation>`: the routes that take the protocol's envelope."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from attune_field.api.answers import render
from attune_field.api.description import AS_AGENT, MESSAGES, RECORD_BATCH, WRITING, described
from attune_field.api.requests import base_url, caller_of, json_body, node_of, token_of
from attune_field.operations.anticipation import anticipate
from attune_field.operations.catalogue import OPERATIONS, Operation
from attune_field.operations.record import record_batch
from attune_field.security.tokens import digest
from attune_protocol import errors
from attune_protocol.record import Batch, BatchAnswer
from attune_protocol.validation import parse


class _BareRoute(APIRoute):
    """These routes read their own requests, so FastAPI has only to describe them."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


router = APIRouter(prefix="/v1", tags=["operations"], route_class=_BareRoute)

_REFUSALS: dict[str, tuple[type[errors.AttuneError], ...]] = {
    "REGISTER": (*WRITING, errors.AgentIdTaken, errors.Forbidden, errors.UnsupportedOperation),
    "DEREGISTER": (*AS_AGENT, *WRITING),
    "RECORD": (
        *AS_AGENT,
        *WRITING,
        errors.UnitNotFound,
        errors.InvalidTransition,
        *errors.InvalidPayload.__subclasses__(),
    ),
    "ATTUNE": AS_AGENT,
    "DETECT": (*AS_AGENT, *WRITING, errors.UnitNotFound, errors.InvalidTransition, errors.InvalidCursor),
    "MERGE": (*AS_AGENT, *WRITING, errors.ConflictNotFound, errors.InvalidTransition, errors.MergeFailed),
    "SUBSCRIBE": (*AS_AGENT, *WRITING, errors.SubscriptionNotFound),
    "REPLAY": (*AS_AGENT, errors.UnitNotFound, errors.ConflictNotFound, errors.TaskNotFound, errors.ReplayTooLarge),
    "COMPACT": (*AS_AGENT, *WRITING, errors.InvalidTransition),
    "COORDINATE": (*AS_AGENT, *WRITING, errors.TaskNotFound, errors.InvalidTransition, errors.InvalidCursor),
    "HANDOFF": (*AS_AGENT, *WRITING, errors.TaskNotFound, errors.InvalidTransition),
    "SESSION": (*AS_AGENT, *WRITING, errors.InvalidTransition),
}


def _serve(operation: Operation) -> None:
    name = operation.name.lower()
    description = described(name, operation.answer, *_REFUSALS[operation.name], body=MESSAGES[operation.name])

    @router.post(f"/{name}", summary=operation.summary, **description)
    async def perform(request: Request) -> Response:
        node = node_of(request)
        if name in ("attune", "record") and (field := node.fields_of_keys.get(digest(token_of(request) or ""))):
            anticipate(node, field, message := await json_body(request))
            caller = await caller_of(request)
        else:
            caller, message = await caller_of(request), await json_body(request)
        return render(await operation.perform(caller, message, base_url(request) if name == "subscribe" else ""))


@router.post("/record/batch", summary="Record many units", **described("record_batch", BatchAnswer, body=RECORD_BATCH))
async def batch(request: Request) -> Response:
    """Each message is accepted or refused by itself, under the rules of RECORD."""
    caller = await caller_of(request)
    with caller.node.traffic.request():
        return render(await record_batch(caller, parse(Batch, await json_body(request))))


for _operation in OPERATIONS:
    _serve(_operation)
