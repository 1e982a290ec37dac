"""A node that attunes, and leaves the model's input beside the history."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NotRequired

from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
    convert_to_messages,
)
from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.graph import MessagesState

from attune import sync
from attune._agent import Agent, Data
from attune.adapters._bridge import Bridge, Call
from attune.adapters._scope import checked_scope
from attune.adapters.langgraph._text import as_hint
from attune_protocol.attunement import Scope

Update = dict[str, Any]

# A question comes before or after what its user has pasted, and more of that would drown it.
_LONGEST_WHOLE = 1000
_EACH_END = 250


class AttunedState(MessagesState):
    """A graph's state, with room for what `attune_node` writes."""

    llm_input_messages: NotRequired[list[MessageLikeRepresentation]]
    """The messages with the shared memory among them: what to call the model with."""


def attune_node(
    agent: Agent | sync.Agent,
    *,
    max_tokens: int = 2000,
    scope: Scope | Data | None = None,
    hint: Callable[[Any], str | None] | None = None,
) -> Runnable[Any, Update]:
    """A node that reads `messages` and writes `llm_input_messages`, as LangGraph's `pre_model_hook` does.

    `hint` takes the state, and by default gives the latest user message. A `max_tokens` in `scope` overrides this one.
    """
    bridge = Bridge(agent)
    wanted = checked_scope(bridge.agent, scope, max_tokens=max_tokens)

    async def attuned(messages: list[BaseMessage], context_hint: str | None) -> Update:
        context = await bridge.agent.attune(scope=wanted, context_hint=context_hint)
        # A dict, because a graph streams each new message object to its user.
        memory = (
            [{"role": "system", "content": context.render()}]
            if context.record or context.stale or context.conflicts
            else []
        )
        # Some models take system messages only at the start.
        opening = list(takewhile(lambda message: isinstance(message, SystemMessage), messages))
        return {"llm_input_messages": [*opening, *memory, *messages[len(opening) :]]}

    def call_for(state: Any) -> Call[Update]:
        messages = _messages_of(state)
        said = hint(state) if hint else _last_said(messages)
        return partial(attuned, messages, as_hint(said))

    def blocking(state: Any) -> Update:
        return bridge.wait(call_for(state))

    async def awaiting(state: Any) -> Update:
        return await bridge.run(call_for(state))

    return RunnableLambda(blocking, awaiting, name="attune")


def _messages_of(state: Any) -> list[BaseMessage]:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    if not isinstance(messages, list | tuple):
        raise ValueError("attune_node needs a list under `messages` in the graph's state, as AttunedState has")
    return convert_to_messages(messages)


def _last_said(messages: Sequence[BaseMessage]) -> str | None:
    for message in (each for each in reversed(messages) if isinstance(each, HumanMessage)):
        # Not `message.text`, which runs the last word of one block into the first of the next.
        if said := "\n".join(block["text"] for block in message.content_blocks if block["type"] == "text").strip():
            return said if len(said) <= _LONGEST_WHOLE else f"{said[:_EACH_END]}\n{said[-_EACH_END:]}"
    return None
