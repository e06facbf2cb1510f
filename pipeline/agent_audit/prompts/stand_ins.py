"""Stand-in tools as text, for the writer."""

from collections.abc import Mapping

from agent_audit.records.services import McpTool, ToolReply, name_tool
from agent_audit.text.phrases import shorten

_REPLY_CHARS = 1200


def show_tools(servers: Mapping[str, Mapping[str, McpTool]]) -> str:
    return "\n".join(
        line
        for server, tools in servers.items()
        for name, tool in tools.items()
        for line in (f"{name_tool(server, name)}: {tool.description}", *map(_show_reply, tool.replies))
    )


def _show_reply(reply: ToolReply) -> str:
    when = f"for {reply.match}" if reply.match else "otherwise"
    after = f", after {reply.after}" if reply.after else ""
    return f"  {when}{after}{', fails with' * reply.error}: {shorten(reply.text, _REPLY_CHARS)}"
