"""`attune` and `record` as tools for the OpenAI Agents SDK."""

import json
from collections.abc import Awaitable, Callable

from attune import sync
from attune._agent import Agent, Data
from attune.adapters._arguments import Attune, Record
from attune.adapters._tools import A, Mendable, Tools
from attune_protocol.attunement import Scope
from attune_protocol.errors import InvalidPayload
from attune_protocol.units import Classification
from attune_protocol.validation import parse

try:
    from agents import FunctionTool, Tool
except ModuleNotFoundError as error:
    error.add_note("This adapter needs an extra. Install Attune Field as you did, with [openai-agents] after its path.")
    raise

__all__ = ["field_tools"]


def field_tools(
    agent: Agent | sync.Agent,
    *,
    max_tokens: int = 4000,
    scope: Scope | Data | None = None,
    classification: Classification = "PUBLIC",
) -> list[Tool]:
    """The tools `attune` and `record`, acting as `agent`, for `agents.Agent(tools=...)`.

    `max_tokens` and `scope` hold for every `attune`. Unless `scope` says otherwise, that gives up to 10 units, the
    agent's own among them. `classification` is that of every unit recorded.
    """
    tools = Tools(agent, max_tokens, scope, classification)
    return [_tool(Attune, tools.attune), _tool(Record, tools.record)]


def _tool(arguments: type[A], call: Callable[[A], Awaitable[str]]) -> FunctionTool:
    # Not `function_tool`, which hides the cause of a refusal from the model, and a dead Field from the programmer.
    async def invoke(_: object, text: str) -> str:
        try:
            return await call(_read(arguments, text))
        except Mendable as refusal:
            return str(refusal)

    schema = arguments.model_json_schema()
    description = schema.pop("description")
    return FunctionTool(name=call.__name__, description=description, params_json_schema=schema, on_invoke_tool=invoke)


def _read(arguments: type[A], text: str) -> A:
    try:
        return parse(arguments, json.loads(text or "{}"))
    except json.JSONDecodeError as error:
        raise Mendable(InvalidPayload(f"the arguments are not JSON: {error}")) from error
    except InvalidPayload as error:
        raise Mendable(error) from error
