"""`POST /v1/memory/<verb>`. Keys and queries go in the body, since a URL ends up in logs."""

from fastapi import APIRouter, Request, Response

from attune_field.api.answers import render
from attune_field.api.description import WRITING, described
from attune_field.api.requests import caller_of, json_body
from attune_field.operations.memory.catalogue import VERBS, Verb
from attune_protocol.errors import AttuneError, Forbidden, InvalidCursor, InvalidTransition, UnitNotFound

router = APIRouter(prefix="/v1/memory", tags=["memory"])

_REFUSALS: dict[str, list[type[AttuneError]]] = {
    "search": [InvalidCursor],
    "promote": [UnitNotFound, InvalidTransition],
    "report": [UnitNotFound],
}


def _serve(verb: Verb) -> None:
    refusals = (Forbidden, *WRITING, *_REFUSALS.get(verb.name, ()))
    description = described(f"memory_{verb.name}", verb.answer, *refusals, body=verb.request)

    @router.post(f"/{verb.name}", summary=verb.summary, **description)
    async def perform(request: Request) -> Response:
        caller, message = await caller_of(request), await json_body(request)
        return render(await verb.perform(caller, message))


for _verb in VERBS:
    _serve(_verb)
