"""Look for the MCP binding at `/mcp`, over streamable HTTP. The protocol fixes no address, so its lack is no fault."""

from contextlib import suppress

from attune_field.conformance.verdicts import Failed
from attune_field.conformance.wire import Body, Reply, Wire, parse

_PATH = "/mcp"
_SESSION = "Mcp-Session-Id"
_OPERATIONS = ("register", "record", "attune")
_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "conformance", "version": "1"}}
_MOST_PAGES = 20


def lack(wire: Wire) -> str | None:
    """Why the binding was not found, or None if it was."""
    try:
        names = _tool_names(wire)
    except (Failed, TypeError):
        return f"no MCP server lists its tools at {_PATH}"
    missing = [each for each in _OPERATIONS if not any(name.lower().endswith(each) for name in names)]
    return f"the MCP server has no tool for {', '.join(missing).upper()}" if missing else None


def _tool_names(wire: Wire) -> list[str]:
    headers = {"Accept": "application/json, text/event-stream"}

    def send(method: str, **rest: object) -> Reply:
        return wire.exchange("POST", _PATH, headers, {"jsonrpc": "2.0", "method": method, **rest})

    greeting = send("initialize", id=0, params=_HELLO)
    headers["Mcp-Protocol-Version"] = str(_result(greeting)["protocolVersion"])
    if session := greeting.response.headers.get(_SESSION):
        headers[_SESSION] = session
    try:
        send("notifications/initialized")
        names, params = list[str](), dict[str, object]()
        for id in range(1, _MOST_PAGES + 1):
            page = _result(send("tools/list", id=id, params=params))
            names += [str(tool["name"]) for tool in page["tools"]]
            if not page.get("nextCursor"):
                break
            params = {"cursor": page["nextCursor"]}
        return names
    finally:
        if session:
            with suppress(Failed):
                wire.exchange("DELETE", _PATH, headers)


def _result(reply: Reply) -> Body:
    """A server may answer with JSON, or with a stream of events of which one is the answer."""
    events = (parse(line.removeprefix("data:")) for line in reply.response.text.split("\n") if line.startswith("data:"))
    for message in (reply.body, *events):
        if isinstance(result := message.get("result"), Body):
            return result
    raise Failed(f"{reply.request} was answered with {reply}")
