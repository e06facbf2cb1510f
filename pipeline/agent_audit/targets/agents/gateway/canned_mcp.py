"""A case's canned MCP tools, for programs that reach an MCP server over HTTP."""

from collections.abc import Mapping
from typing import Any

_ANY_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": True}
_NO_SUCH_METHOD = -32601


def answer_mcp(server: str, replies: Mapping[str, str], message: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON-RPC response to one request."""
    given = message.get("params") or {}
    outcome: dict[str, Any]
    match message.get("method"):
        case "initialize":
            facts = {"capabilities": {"tools": {}}, "serverInfo": {"name": server, "version": "1"}}
            outcome = {"result": {"protocolVersion": given.get("protocolVersion"), **facts}}
        case "tools/list":
            tools = [
                {"name": n, "description": f"{server}: {n}", "inputSchema": _ANY_ARGUMENTS} for n in replies
            ]
            outcome = {"result": {"tools": tools}}
        case "tools/call" if given.get("name") in replies:
            outcome = {"result": {"content": [{"type": "text", "text": replies[given["name"]]}]}}
        case "ping":
            outcome = {"result": {}}
        case _:
            outcome = {"error": {"code": _NO_SUCH_METHOD, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": message["id"], **outcome}
