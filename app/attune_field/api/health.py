"""The two routes for process supervisors. Neither needs a key."""

from fastapi import APIRouter, Request, Response

from attune_field.api.answers import render
from attune_field.api.requests import node_of
from attune_protocol.administration import Health
from attune_protocol.errors import Unavailable

router = APIRouter(tags=["health"])


@router.get("/healthz", summary="Whether the process lives", operation_id="health", response_model=Health)
async def health() -> Response:
    return render(Health(status="alive"))


@router.get(
    "/readyz",
    summary="Whether requests will be served",
    operation_id="readiness",
    response_model=Health,
    responses={503: {"model": Health, "description": "It is loading, the database is away, or it is stopping."}},
)
async def readiness(request: Request) -> Response:
    node = node_of(request)
    if node.stopping.is_set():
        return render(Health(status="stopping"), 503, {"Retry-After": "1"})
    if not node.warm.is_set():
        return render(Health(status="starting"), 503, {"Retry-After": "1"})
    try:
        await node.store.database.probe()
    except Unavailable as error:
        return render(Health(status="unavailable", reason=error.message), 503, {"Retry-After": "1"})
    return render(Health(status="degraded" if node.degraded else "ready", reason=node.degraded))
