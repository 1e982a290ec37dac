"""Requirement 3.8 passes only where an MCP server shows the protocol's operations."""

import json

import pytest

from tests.conformance.proxy import Answer
from tests.conformance.running import run_one


def listing(result):
    def fault(request):
        if (request.message or {}).get("method") == "tools/list":
            return Answer(200, {"jsonrpc": "2.0", "id": request.message["id"], **result})
        return request.forward()

    return fault


def no_mcp(request):
    return Answer(404, {"detail": "Not Found"}) if request.path == "/mcp" else request.forward()


def test_ours_passes(proxy):
    assert run_one(proxy, "3.8").outcome == "pass"


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (no_mcp, "no MCP server"),
        (listing({"error": {"code": -32601, "message": "Method not found"}}), "no MCP server"),
        (listing({"result": {"tools": None}}), "no MCP server"),
        (listing({"result": {"tools": [{"name": "akashik_record"}]}}), "no tool for REGISTER, ATTUNE"),
    ],
)
def test_without_the_tools_it_is_not_checked(proxy, fault, said):
    proxy.fault = fault
    result = run_one(proxy, "3.8")
    assert result.outcome == "not_checked"
    assert said in result.detail


def test_a_server_with_sessions_events_and_pages_passes(proxy):
    pages = {
        None: {"tools": [{"name": "field.register"}], "nextCursor": "more"},
        "more": {"tools": [{"name": "field.record"}, {"name": "field.attune"}]},
    }

    def other_server(request):
        if request.path != "/mcp":
            return request.forward()
        message = request.message or {}
        if message.get("method") == "initialize":
            result = {"protocolVersion": "2025-06-18"}
        elif (request.headers.get("Mcp-Session-Id"), request.headers["Mcp-Protocol-Version"]) != ("s1", "2025-06-18"):
            return Answer(400, {})
        elif "id" not in message:
            return Answer(202, "")
        else:
            result = pages[message["params"].get("cursor")]
        event = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
        headers = {"Content-Type": "text/event-stream", "Mcp-Session-Id": "s1"}
        return Answer(200, f"id: 1\r\ndata:\r\n\r\nevent: message\r\ndata: {event}\r\n\r\n", headers)

    proxy.fault = other_server
    assert run_one(proxy, "3.8").outcome == "pass"
    assert proxy.requests[-1].method == "DELETE"
