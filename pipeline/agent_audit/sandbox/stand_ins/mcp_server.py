"""A responder's tools as MCP servers. Importing this module loads the `mcp` library."""

import logging
from collections.abc import Mapping
from typing import Any

import httpx2
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.text.phrases import encodable

# What a trial sends may be malformed, which is no matter for the user's terminal.
logging.getLogger("mcp").addHandler(logging.NullHandler())


def make_server(responder: Responder, name: str) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=own,
                description=tool.description or f"{name}: {own}",
                input_schema={"type": "object", "properties": {}}
                | (tool.input_schema or {"additionalProperties": True}),
            )
            for own, tool in responder.stand_ins.mcp[name].items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        reply = responder.call_tool(name, call.name, call.arguments or {})
        content = types.TextContent(type="text", text=encodable(reply.text))
        return types.CallToolResult(content=[content], is_error=reply.error)

    return Server(name, version="1", on_list_tools=list_tools, on_call_tool=call_tool)


async def answer_http(
    responder: Responder, name: str, method: str, headers: Mapping[str, str], body: bytes
) -> httpx2.Response:
    """Answer one HTTP request. The responder has the trial's state, so the server needs no session."""
    manager = StreamableHTTPSessionManager(make_server(responder, name), json_response=True, stateless=True)
    transport = httpx2.ASGITransport(manager.handle_request)
    async with manager.run():
        response = await transport.handle_async_request(
            httpx2.Request(method, "http://localhost/", headers=headers, content=body)
        )
        await response.aread()
    return response
