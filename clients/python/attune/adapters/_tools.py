"""RECORD and ATTUNE as tools, for any framework to wrap."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar, get_args

from attune import sync
from attune._agent import DEFAULT_MAX_UNITS, Agent, Data
from attune._link import given
from attune.adapters._arguments import Arguments, Attune, Record
from attune.adapters._replies import receipt, reworded
from attune_protocol.attunement import Scope
from attune_protocol.errors import AttuneError, Forbidden, InvalidPayload, TooLarge, UnitNotFound
from attune_protocol.units import Classification, Relation
from attune_protocol.validation import parse

A = TypeVar("A", bound=Arguments)

# A model's new run has not seen what its earlier runs recorded, so the agent's own units count too.
_SCOPE = {"max_units": DEFAULT_MAX_UNITS, "max_tokens": 4000, "include_own": True}


class Mendable(Exception):
    """A refusal that other arguments would avoid. Its text is for the model."""

    def __init__(self, error: AttuneError, relations: Sequence[Relation] = (), advice: str | None = None) -> None:
        parts = (f"Refused: {reworded(error.message, relations)}.", reworded(advice or error.suggested_action or ""))
        super().__init__(" ".join(filter(None, parts)))


class Tools:
    """The programmer's settings are checked here, so that a mistake in them is never put to the model."""

    def __init__(self, agent: Agent | sync.Agent, scope: Scope | Data | None, classification: Classification) -> None:
        if not isinstance(agent, Agent | sync.Agent):
            kind = f"{type(agent).__module__}.{type(agent).__qualname__}"
            raise TypeError(f"agent: must be what Field.register() gives, and not a {kind}")
        if classification not in get_args(Classification):
            raise InvalidPayload("classification: must be 'PUBLIC', 'INTERNAL' or 'SENSITIVE'")
        chosen = scope.model_dump(exclude_unset=True) if isinstance(scope, Scope) else dict(scope or {})
        self._scope = parse(Scope, {"role": agent.info.role, **_SCOPE, **chosen})
        self._classification = classification
        self._agent = agent
        self._home: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            self._home = asyncio.get_running_loop()

    async def attune(self, asked: Attune) -> str:
        return await self._on_the_agents_loop(self._attune, asked)

    async def record(self, asked: Record) -> str:
        return await self._on_the_agents_loop(self._record, asked)

    async def _attune(self, agent: Agent, asked: Attune) -> str:
        try:
            return (await agent.attune(scope=self._scope, context_hint=asked.context_hint)).render()
        except (InvalidPayload, TooLarge) as error:
            if reworded(error.message).startswith("context_hint:"):  # All else in the request is the programmer's.
                raise Mendable(error) from error
            raise

    async def _record(self, agent: Agent, asked: Record) -> str:
        relations = asked.relations
        try:
            answer = await agent.record(
                type=asked.type,
                content=asked.content,
                intent={"purpose": asked.purpose},
                confidence=given(score=asked.confidence, reasoning=asked.reasoning) or None,
                mode="draft" if asked.confidence is None else "committed",
                relations=relations,
                classification=self._classification,
            )
        except (InvalidPayload, TooLarge, UnitNotFound) as error:
            raise Mendable(error, relations) from error
        except Forbidden as error:
            if error.message.startswith("retiring "):  # It may write, but not replace that unit.
                raise Mendable(error, advice="Name that unit in contradicts, and not in supersedes.") from error
            raise
        return await receipt(agent, answer, relations)

    async def _on_the_agents_loop(self, work: Callable[[Agent, A], Coroutine[Any, Any, str]], asked: A) -> str:
        """An agent's connections belong to one event loop, and a framework's `run_sync` calls tools from another."""
        agent, home = self._agent, self._home
        if isinstance(agent, sync.Agent):
            return await asyncio.wrap_future(agent._portal.start_task_soon(work, agent._original, asked))
        if home and home.is_running() and home is not asyncio.get_running_loop():
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work(agent, asked), home))
        return await work(agent, asked)
