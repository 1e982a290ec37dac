"""Whom the tools act as when nobody has said. It is the same agent over both transports, and outlasts a rotation."""

from attune_protocol.wire import Answer

ROUTE = "/mcp/agent"
"""Where `attune mcp` asks, since a token does not show its key's id."""


class DefaultAgent(Answer):
    agent_id: str


def default_agent(key_id: str) -> str:
    return f"mcp-{key_id}"
