"""The routes that show a field's state, and those that retract a unit and dismiss a conflict."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from attune_field.api.answers import render
from attune_field.api.description import AS_AGENT, described
from attune_field.api.requests import Authenticated, body_as
from attune_field.operations import audit, reads
from attune_field.operations.access import Caller, read_as
from attune_field.operations.dismiss import dismiss
from attune_field.operations.retract import retract
from attune_field.security.visibility import Viewer
from attune_protocol.administration import FieldStatus
from attune_protocol.agents import AgentPage
from attune_protocol.audit import AccessPage, Action
from attune_protocol.conflicts import Conflict, ConflictPage
from attune_protocol.errors import ConflictNotFound, InvalidCursor, InvalidTransition, UnitNotFound
from attune_protocol.merge import Dismissal, DismissAnswer
from attune_protocol.units import MemoryUnit, RetractAnswer, Retraction, UnitPage, UnitStatus, UnitType
from attune_protocol.wire import Payload

router = APIRouter(prefix="/v1", tags=["field"])


class Reading(Payload):
    agent_id: str | None = None
    """Read as this agent. Without it, a key of authority 10 reads its whole field, and any other what is public."""
    session_id: str | None = None

    async def viewer(self, caller: Caller) -> Viewer:
        return await read_as(caller, self.agent_id, self.session_id)


class Listing(Reading):
    cursor: str | None = None
    """The `next_cursor` of the page before."""
    limit: int = Field(default=100, ge=1, le=1000)


class UnitListing(Listing):
    type: UnitType | None = None
    status: UnitStatus | None = None
    author: str | None = None


class AccessListing(Listing):
    unit_id: str | None = None
    by: str | None = None
    """The agent that made the access."""
    action: Action | None = None


@router.get("/field/status", summary="Show the field's state", **described("field_status", FieldStatus, *AS_AGENT))
async def field_status(caller: Authenticated, query: Annotated[Reading, Query()]) -> Response:
    return render(await reads.field_status(caller, await query.viewer(caller)))


@router.get("/agents", summary="List agents", **described("list_agents", AgentPage, *AS_AGENT, InvalidCursor))
async def list_agents(caller: Authenticated, query: Annotated[Listing, Query()]) -> Response:
    return render(await reads.list_agents(caller.db, await query.viewer(caller), query.cursor, query.limit))


@router.get(
    "/conflicts", summary="List open conflicts", **described("list_conflicts", ConflictPage, *AS_AGENT, InvalidCursor)
)
async def list_conflicts(caller: Authenticated, query: Annotated[Listing, Query()]) -> Response:
    return render(await reads.list_conflicts(caller.db, await query.viewer(caller), query.cursor, query.limit))


@router.get(
    "/conflicts/{conflict_id}",
    summary="Show a conflict",
    **described("get_conflict", Conflict, *AS_AGENT, ConflictNotFound),
)
async def get_conflict(caller: Authenticated, conflict_id: str, query: Annotated[Reading, Query()]) -> Response:
    return render((await reads.visible_conflict(caller.db, await query.viewer(caller), conflict_id)).conflict)


@router.post(
    "/conflicts/{conflict_id}/dismiss",
    summary="Dismiss a false alarm",
    **described("dismiss_conflict", DismissAnswer, *AS_AGENT, ConflictNotFound, InvalidTransition, body=Dismissal),
)
async def dismiss_conflict(caller: Authenticated, conflict_id: str, request: Request) -> Response:
    """Both units stay, and the pair is never raised again."""
    return render(await dismiss(caller, conflict_id, await body_as(Dismissal, request)))


@router.get("/units", summary="List units", **described("list_units", UnitPage, *AS_AGENT, InvalidCursor))
async def list_units(caller: Authenticated, query: Annotated[UnitListing, Query()]) -> Response:
    viewer = await query.viewer(caller)
    return render(
        await reads.list_units(caller, viewer, query.cursor, query.limit, query.type, query.status, query.author)
    )


@router.get(
    "/units/{unit_id:path}", summary="Show a unit", **described("get_unit", MemoryUnit, *AS_AGENT, UnitNotFound)
)
async def get_unit(caller: Authenticated, unit_id: str, query: Annotated[Reading, Query()]) -> Response:
    return render(await reads.get_unit(caller, await query.viewer(caller), unit_id))


@router.post(
    "/units/{unit_id:path}/retract",
    summary="Retract a unit",
    **described("retract_unit", RetractAnswer, *AS_AGENT, UnitNotFound, InvalidTransition, body=Retraction),
)
async def retract_unit(caller: Authenticated, unit_id: str, request: Request) -> Response:
    """Its conflicts close, and their other units are freed."""
    return render(await retract(caller, unit_id, await body_as(Retraction, request)))


@router.get(
    "/audit",
    summary="List accesses to SENSITIVE units",
    **described("list_accesses", AccessPage, *AS_AGENT, InvalidCursor),
)
async def list_accesses(caller: Authenticated, query: Annotated[AccessListing, Query()]) -> Response:
    """It takes authority 8."""
    return render(
        await audit.trail(
            caller, query.agent_id, query.cursor, query.limit, unit_id=query.unit_id, by=query.by, action=query.action
        )
    )
