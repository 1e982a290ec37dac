"""The SDK for blocking code: the same names, arguments and answers, without `async` and `await`."""

from typing import Self, TypeVar

from attune import _agent, _embedded, _field, _memories, _reader, _sessions, _stream, _tasks
from attune._twin import Mirrored, Twin, blocking, blocking_as, iterating, opening
from attune_protocol.agents import AgentInfo, Capabilities
from attune_protocol.subscriptions import Notification

__all__ = ["Agent", "Field", "Memories", "Sessions", "Stream", "Tasks", "connect", "embedded"]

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


class Sessions(Twin[_sessions.Sessions]):
    """The twin of `attune.Sessions`."""

    create = blocking(_sessions.Sessions.create)
    join = blocking(_sessions.Sessions.join)
    admit = blocking(_sessions.Sessions.admit)
    leave = blocking(_sessions.Sessions.leave)
    pause = blocking(_sessions.Sessions.pause)
    resume = blocking(_sessions.Sessions.resume)
    end = blocking(_sessions.Sessions.end)
    get = blocking(_sessions.Sessions.get)


class Tasks(Twin[_tasks.Tasks]):
    """The twin of `attune.Tasks`."""

    create = blocking(_tasks.Tasks.create)
    assign = blocking(_tasks.Tasks.assign)
    claim = blocking(_tasks.Tasks.claim)
    start = blocking(_tasks.Tasks.start)
    block = blocking(_tasks.Tasks.block)
    complete = blocking(_tasks.Tasks.complete)
    fail = blocking(_tasks.Tasks.fail)
    cancel = blocking(_tasks.Tasks.cancel)
    heartbeat = blocking(_tasks.Tasks.heartbeat)
    offer = blocking(_tasks.Tasks.offer)
    accept = blocking(_tasks.Tasks.accept)
    reject = blocking(_tasks.Tasks.reject)
    get = blocking(_tasks.Tasks.get)
    list = blocking(_tasks.Tasks.list)


class Memories(Twin[_memories.Memories]):
    """The twin of `attune.Memories`."""

    stash = blocking(_memories.Memories.stash)
    retrieve = blocking(_memories.Memories.retrieve)
    keys = blocking(_memories.Memories.keys)
    discard = blocking(_memories.Memories.discard)
    remember = blocking(_memories.Memories.remember)
    recall = blocking(_memories.Memories.recall)
    search = blocking(_memories.Memories.search)
    promote = blocking(_memories.Memories.promote)
    report = blocking(_memories.Memories.report)
    forget = blocking(_memories.Memories.forget)
    empathy = blocking(_memories.Memories.empathy)
    status = blocking(_memories.Memories.status)


class _Reader(Twin[_R]):
    status = blocking(_reader.Reader.status)
    agents = blocking(_reader.Reader.agents)
    conflicts = blocking(_reader.Reader.conflicts)
    conflict = blocking(_reader.Reader.conflict)
    unit = blocking(_reader.Reader.unit)
    units = iterating(_reader.Reader.units)
    accesses = iterating(_reader.Reader.accesses)


class Agent(_Reader[_agent.Agent]):
    """The twin of `attune.Agent`."""

    id = Mirrored[str]()
    info = Mirrored[AgentInfo]()
    capabilities = Mirrored[Capabilities]()
    session_id = Mirrored[str | None]()
    joined = Mirrored[bool]()
    epoch = Mirrored[int]()

    @property
    def tasks(self) -> Tasks:
        return Tasks(self._portal, self._original.tasks)

    @property
    def sessions(self) -> Sessions:
        return Sessions(self._portal, self._original.sessions)

    def in_session(self, session_id: str | None) -> "Agent":
        """The same agent, acting in another session."""
        return Agent(self._portal, self._original.in_session(session_id))

    record = blocking(_agent.Agent.record)
    record_batch = blocking(_agent.Agent.record_batch)
    retract = blocking(_agent.Agent.retract)
    attune = blocking(_agent.Agent.attune)
    attune_ids = blocking(_agent.Agent.attune_ids)
    detect = blocking(_agent.Agent.detect)
    scan = blocking(_agent.Agent.scan)
    merge = blocking(_agent.Agent.merge)
    dismiss = blocking(_agent.Agent.dismiss)
    replay = blocking(_agent.Agent.replay)
    compact = blocking(_agent.Agent.compact)
    subscribe = blocking_as(Stream, _agent.Agent.subscribe)
    unsubscribe = blocking(_agent.Agent.unsubscribe)
    subscriptions = blocking(_agent.Agent.subscriptions)
    deregister = blocking(_agent.Agent.deregister)


class Field(_Reader[_field.Field]):
    """The twin of `attune.Field`."""

    def memories(self, agent_id: str | None = None, *, authority: int | None = None) -> Memories:
        """An agent's working memory, notes and patterns. Without an agent, the key's own view of them."""
        return Memories(self._portal, self._original.memories(agent_id, authority=authority))

    register = blocking_as(Agent, _field.Field.register)
    health = blocking(_field.Field.health)
    ready = blocking(_field.Field.ready)
    console_link = blocking(_field.Field.console_link)
    create_key = blocking(_field.Field.create_key)
    keys = blocking(_field.Field.keys)
    limit_key = blocking(_field.Field.limit_key)
    rotate_key = blocking(_field.Field.rotate_key)
    revoke_key = blocking(_field.Field.revoke_key)
    move_agent = blocking(_field.Field.move_agent)


connect = opening(Field, _field.connect)
embedded = opening(Field, _embedded.embedded)
