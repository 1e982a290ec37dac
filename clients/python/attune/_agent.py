"""What a registered agent can do: one method for each operation."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal, get_args

from attune._batch import record_all
from attune._context import Context
from attune._link import A, given, segment
from attune._membership import Membership
from attune._reader import Reader
from attune._stream import Stream
from attune._transports import Opener, Subscribed, Transport
from attune_protocol.agents import AgentInfo, Capabilities, DeregisterAnswer
from attune_protocol.attunement import AttuneAnswer, Scope
from attune_protocol.conflicts import ConflictFilter, DetectAnswer
from attune_protocol.errors import AttuneError, InvalidPayload
from attune_protocol.record import RecordAnswer, RecordPayload
from attune_protocol.subscriptions import EventName, SubscribeAnswer, SubscriptionInfo
from attune_protocol.units import Classification, Confidence, Intent, Mode, Relation, RetractAnswer, UnitType

Data = Mapping[str, Any]

DEFAULT_MAX_UNITS = 10


class Agent(Reader):
    """Made by `Field.register`. Tasks may share one."""

    def __init__(self, member: Membership, opener: Opener, reading: set[Stream]) -> None:
        super().__init__(member.link)
        self._member = member
        self._opener = opener
        self._reading = reading
        self._rejoins_attuned = 0

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def info(self) -> AgentInfo:
        """The agent as the Field described it when it registered."""
        return self._member.registration.agent

    @property
    def capabilities(self) -> Capabilities:
        return self._member.registration.field_capabilities

    @property
    def session_id(self) -> str | None:
        return self._member.session_id

    @property
    def epoch(self) -> int:
        """The highest epoch in any answer so far. Poll with `Context.epoch`, as writes move this past unread units."""
        return self._member.epoch

    async def record(
        self,
        *,
        type: UnitType,
        content: str,
        intent: Intent | Data,
        confidence: Confidence | Data | None = None,
        relations: Sequence[Relation | Data] | None = None,
        mode: Mode | None = None,
        occurred_at: datetime | str | None = None,
        classification: Classification | None = None,
    ) -> RecordAnswer:
        """Add a unit. It is committed if it has confidence, else a draft."""
        unit = given(type=type, content=content, intent=intent, confidence=confidence, relations=relations)
        unit |= given(mode=mode, occurred_at=occurred_at, classification=classification)
        return await self._member.send(RecordAnswer, "RECORD", unit)

    async def record_batch(self, units: Iterable[RecordPayload | Data]) -> list[RecordAnswer | AttuneError]:
        """Add many units. Each gets its answer or its error, in order; one that is refused does not stop the rest."""
        return await record_all(self._member, units)

    async def retract(self, unit_id: str, *, reason: str) -> RetractAnswer:
        """Withdraw a unit."""
        path, body = f"/v1/units/{segment(unit_id)}/retract", {"agent_id": self.id, "reason": reason}
        answer = await self._member.as_member(partial(self._link.request, RetractAnswer, "POST", path, body))
        self._member.observe(answer)
        return answer

    async def attune(
        self,
        *,
        scope: Scope | Data | None = None,
        context_hint: str | None = None,
        since_epoch: int | None = None,
        format: Literal["full", "summary"] = "full",
    ) -> Context:
        """Ask for what this agent needs. The scope's role defaults to the agent's, and `max_units` to 10."""
        if format not in ("full", "summary"):
            raise InvalidPayload("format: must be 'full' or 'summary'", "For ids alone, call attune_ids().")
        return await self._attune(Context, scope, since_epoch, given(context_hint=context_hint, format=format))

    async def attune_ids(
        self, *, scope: Scope | Data | None = None, context_hint: str | None = None, since_epoch: int | None = None
    ) -> AttuneAnswer:
        """`attune` in the format `ids_only`: each `memory_unit` has an `id` and nothing else."""
        return await self._attune(AttuneAnswer, scope, since_epoch, given(context_hint=context_hint, format="ids_only"))

    async def detect(
        self,
        *,
        mode: Literal["check", "scan", "list"] = "list",
        target_id: str | None = None,
        filter: ConflictFilter | Data | None = None,
    ) -> DetectAnswer:
        """Ask for conflicts."""
        return await self._member.send(DetectAnswer, "DETECT", given(mode=mode, target_id=target_id, filter=filter))

    async def subscribe(
        self,
        *,
        events: Sequence[EventName],
        min_relevance: float | None = None,
        debounce_ms: int | None = None,
        transport: Transport = "websocket",
        id: str | None = None,
        cursor: str | None = None,
    ) -> Stream:
        """Be told of events from now on. To go on with an earlier stream, give its `id` and `cursor`."""
        if transport not in get_args(Transport):
            raise InvalidPayload("transport: must be 'websocket' or 'sse'")
        spec = given(id=id, events=events, min_relevance=min_relevance, debounce_ms=debounce_ms)
        made = await self._member.send(Subscribed, "SUBSCRIBE", {"action": "subscribe", "subscription": spec})
        connect = partial(self._opener, made, transport)
        return Stream(made.subscription_id, cursor, connect, self.unsubscribe, self._reading)

    async def unsubscribe(self, id: str) -> None:
        """Remove a subscription. Whoever is still reading it gets `SubscriptionNotFound`."""
        await self._member.send(SubscribeAnswer, "SUBSCRIBE", {"action": "unsubscribe", "subscription": {"id": id}})

    async def subscriptions(self) -> list[SubscriptionInfo]:
        """This agent's subscriptions."""
        return (await self._member.send(SubscribeAnswer, "SUBSCRIBE", {"action": "list"})).subscriptions or []

    async def deregister(self, agent_id: str | None = None) -> DeregisterAnswer:
        """Leave the field, or with authority 8 remove another agent. Its units stay."""
        if agent_id is not None and agent_id != self.id:
            return await self._member.send(DeregisterAnswer, "DEREGISTER", {"agent_id": agent_id})
        self._member.left = True
        return await self._member.post(DeregisterAnswer, "DEREGISTER", {"agent_id": self.id})

    async def _attune(self, answer: type[A], scope: Scope | Data | None, since_epoch: int | None, rest: Data) -> A:
        filled = {"role": self.info.role, "max_units": DEFAULT_MAX_UNITS, **dict(scope or {})}

        async def attempt() -> A:
            rejoins = self._member.rejoins
            payload = given(scope=filled, since_epoch=since_epoch, **rest)
            if rejoins != self._rejoins_attuned:
                # The caller's epoch may be from a store that is gone, and would hide the new store's units.
                payload |= {"scope": filled | {"since_epoch": None}, "since_epoch": None}
            answered = await self._member.post(answer, "ATTUNE", payload)
            self._rejoins_attuned = rejoins
            return answered

        return await self._member.as_member(attempt)

    async def _read(self, answer: type[A], path: str, query: dict[str, Any]) -> A:
        query = query | given(agent_id=self.id, session_id=self.session_id)
        return await self._member.as_member(partial(super()._read, answer, path, query))
