"""The SDK for blocking code: the same names, arguments and answers, without `async` and `await`."""

from typing import Self, TypeVar

from attune import _agent, _embedded, _field, _reader, _stream
from attune._twin import Mirrored, Twin, blocking, blocking_as, iterating, opening
from attune_protocol.agents import AgentInfo, Capabilities
from attune_protocol.subscriptions import Notification

__all__ = ["Agent", "Field", "Stream", "connect", "embedded"]

_R = TypeVar("_R", bound=_reader.Reader, covariant=True)


class Stream(Twin[_stream.Stream]):
    """The twin of `attune.Stream`."""

    id = Mirrored[str]()
    cursor = Mirrored[str | None]()

    receive = blocking(_stream.Stream.receive)
    close = blocking(_stream.Stream.close)
    unsubscribe = blocking(_stream.Stream.unsubscribe)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Notification:
        if notification := self.receive():
            return notification
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Reader(Twin[_R]):
    status = blocking(_reader.Reader.status)
    agents = blocking(_reader.Reader.agents)
    conflicts = blocking(_reader.Reader.conflicts)
    unit = blocking(_reader.Reader.unit)
    units = iterating(_reader.Reader.units)


class Agent(_Reader[_agent.Agent]):
    """The twin of `attune.Agent`."""

    id = Mirrored[str]()
    info = Mirrored[AgentInfo]()
    capabilities = Mirrored[Capabilities]()
    session_id = Mirrored[str | None]()
    epoch = Mirrored[int]()

    record = blocking(_agent.Agent.record)
    record_batch = blocking(_agent.Agent.record_batch)
    retract = blocking(_agent.Agent.retract)
    attune = blocking(_agent.Agent.attune)
    attune_ids = blocking(_agent.Agent.attune_ids)
    detect = blocking(_agent.Agent.detect)
    subscribe = blocking_as(Stream, _agent.Agent.subscribe)
    unsubscribe = blocking(_agent.Agent.unsubscribe)
    subscriptions = blocking(_agent.Agent.subscriptions)
    deregister = blocking(_agent.Agent.deregister)


class Field(_Reader[_field.Field]):
    """The twin of `attune.Field`."""

    register = blocking_as(Agent, _field.Field.register)
    health = blocking(_field.Field.health)
    ready = blocking(_field.Field.ready)
    create_key = blocking(_field.Field.create_key)
    keys = blocking(_field.Field.keys)
    rotate_key = blocking(_field.Field.rotate_key)
    revoke_key = blocking(_field.Field.revoke_key)
    move_agent = blocking(_field.Field.move_agent)


connect = opening(Field, _field.connect)
embedded = opening(Field, _embedded.embedded)
