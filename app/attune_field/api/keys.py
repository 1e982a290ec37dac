"""The operator's routes."""

from fastapi import APIRouter, Request, Response

from attune_field.api.answers import render
from attune_field.api.description import described
from attune_field.api.requests import Authenticated, body_as
from attune_field.operations import keys
from attune_protocol.administration import AgentMove, IssuedKey, KeyChange, KeyInfo, KeyList, KeyRequest
from attune_protocol.agents import AgentInfo
from attune_protocol.errors import AgentNotRegistered, Forbidden, InvalidTransition, KeyNotFound

router = APIRouter(prefix="/v1", tags=["keys"])

_ON_A_KEY = (Forbidden, KeyNotFound, InvalidTransition)


@router.post("/keys", summary="Issue a key", **described("issue_key", IssuedKey, Forbidden, body=KeyRequest))
async def issue(caller: Authenticated, request: Request) -> Response:
    return render(await keys.issue(caller, await body_as(KeyRequest, request)))


@router.get("/keys", summary="List keys", **described("list_keys", KeyList, Forbidden))
async def list_keys(caller: Authenticated) -> Response:
    return render(await keys.list_keys(caller))


@router.delete("/keys/{key_id}", summary="Revoke a key", **described("revoke_key", KeyInfo, Forbidden, KeyNotFound))
async def revoke(caller: Authenticated, key_id: str) -> Response:
    """Its open streams end."""
    return render(await keys.revoke(caller, key_id))


@router.patch(
    "/keys/{key_id}", summary="Set a key's rate limit", **described("limit_key", KeyInfo, *_ON_A_KEY, body=KeyChange)
)
async def limit(caller: Authenticated, key_id: str, request: Request) -> Response:
    return render(await keys.limit(caller, key_id, await body_as(KeyChange, request)))


@router.post(
    "/keys/{key_id}/rotate", summary="Give a key a new token", **described("rotate_key", IssuedKey, *_ON_A_KEY)
)
async def rotate(caller: Authenticated, key_id: str) -> Response:
    return render(await keys.rotate(caller, key_id))


@router.post(
    "/agents/{agent_id:path}/move",
    summary="Move an agent to another key",
    **described("move_agent", AgentInfo, *_ON_A_KEY, AgentNotRegistered, body=AgentMove),
)
async def move_agent(caller: Authenticated, agent_id: str, request: Request) -> Response:
    return render(await keys.move_agent(caller, agent_id, await body_as(AgentMove, request)))
