"""`attune` and `record` as a toolset for Pydantic AI."""

from collections.abc import Awaitable, Callable
from functools import wraps

from attune import sync
from attune._agent import Agent, Data
from attune.adapters._tools import A, Mendable, Tools
from attune_protocol.attunement import Scope
from attune_protocol.units import Classification

try:
    from pydantic_ai import FunctionToolset, ModelRetry, Tool
except ModuleNotFoundError as error:
    error.add_note("This adapter needs an extra. In a clone of Attune Field: pip install '.[pydantic-ai]'")
    raise

__all__ = ["field_toolset"]


def field_toolset(
    agent: Agent | sync.Agent, *, scope: Scope | Data | None = None, classification: Classification = "PUBLIC"
) -> FunctionToolset[object]:
    """The tools `attune` and `record`, acting as `agent`, for `pydantic_ai.Agent(toolsets=[...])`.

    `scope` holds for every `attune`. Unless it says otherwise, that gives up to 10 units in 4,000 tokens, the agent's
    own among them. `classification` is that of every unit recorded.
    """
    tools = Tools(agent, scope, classification)
    return FunctionToolset([_tool(tools.attune), _tool(tools.record)])


def _tool(call: Callable[[A], Awaitable[str]]) -> Tool[object]:
    # Pydantic AI takes the name from the function, and the schema and description from the class of its one argument.
    @wraps(call)
    async def invoke(asked: A) -> str:
        try:
            return await call(asked)
        except Mendable as refusal:
            raise ModelRetry(str(refusal)) from refusal

    return Tool(invoke)
