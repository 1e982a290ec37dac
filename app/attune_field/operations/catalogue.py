"""Every operation that takes an envelope, for the doors to find."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from attune_field.operations.access import Caller
from attune_field.operations.attune import attune
from attune_field.operations.call import Call
from attune_field.operations.compact import compact
from attune_field.operations.coordinate import coordinate
from attune_field.operations.deregister import deregister
from attune_field.operations.detect import detect
from attune_field.operations.handoff import handoff
from attune_field.operations.merge import merge
from attune_field.operations.record import record
from attune_field.operations.register import register
from attune_field.operations.replay import replay
from attune_field.operations.session import session
from attune_field.operations.subscribe import subscribe
from attune_protocol.agents import DeregisterAnswer, DeregisterPayload, RegisterAnswer, RegisterPayload
from attune_protocol.attunement import AttuneAnswer, AttunePayload
from attune_protocol.compaction import CompactAnswer, CompactPayload
from attune_protocol.conflicts import DetectAnswer, DetectPayload
from attune_protocol.merge import MergeAnswer, MergePayload
from attune_protocol.record import RecordAnswer, RecordPayload
from attune_protocol.replay import ReplayAnswer, ReplayPayload
from attune_protocol.sessions import SessionAnswer, SessionPayload
from attune_protocol.subscriptions import SubscribeAnswer, SubscribePayload
from attune_protocol.tasks import CoordinateAnswer, CoordinatePayload, HandoffAnswer, HandoffPayload
from attune_protocol.validation import parse
from attune_protocol.wire import Warned


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str
    payload: type[BaseModel]
    answer: type[BaseModel]
    rule: Callable[[Call, Any], Awaitable[BaseModel]]
    writes: bool = True

    async def perform(self, caller: Caller, message: Any, base_url: str) -> BaseModel:
        call = Call.open(caller, self.name, message, base_url)
        with caller.node.capacity.writes.holding(caller.key.field) if self.writes else nullcontext():
            if issubclass(self.answer, Warned):  # As is that of every operation which stores text.
                call = await call.masked()
            with caller.node.traffic.request():
                return await self.rule(call, parse(self.payload, call.envelope.payload))


OPERATIONS = (
    Operation("REGISTER", "Join the field", RegisterPayload, RegisterAnswer, register),
    Operation("DEREGISTER", "Leave the field", DeregisterPayload, DeregisterAnswer, deregister),
    Operation("RECORD", "Record a unit", RecordPayload, RecordAnswer, record),
    Operation("ATTUNE", "Be given what you need", AttunePayload, AttuneAnswer, attune, writes=False),
    Operation("DETECT", "List conflicts, or look for more", DetectPayload, DetectAnswer, detect),
    Operation("MERGE", "Resolve a conflict", MergePayload, MergeAnswer, merge),
    Operation("SUBSCRIBE", "Manage subscriptions", SubscribePayload, SubscribeAnswer, subscribe),
    Operation("REPLAY", "Tell how something came about", ReplayPayload, ReplayAnswer, replay, writes=False),
    Operation("COMPACT", "Archive, summarize or purge units", CompactPayload, CompactAnswer, compact),
    Operation("COORDINATE", "Manage tasks", CoordinatePayload, CoordinateAnswer, coordinate),
    Operation("HANDOFF", "Hand a task over", HandoffPayload, HandoffAnswer, handoff),
    Operation("SESSION", "Manage sessions", SessionPayload, SessionAnswer, session),
)
