"""Have the writer make stand-ins for the MCP servers that a skill calls."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from agent_audit.generate.writer import Writer
from agent_audit.models.structured import sized
from agent_audit.prompts.stand_ins import show_tools
from agent_audit.records.record import Record
from agent_audit.records.services import McpTool, ToolReply, name_tool
from agent_audit.skill.mcp_tools import list_mcp_tools
from agent_audit.store.stand_ins import find_tool_flaw

# Providers take no object of free shape, so a schema is asked for as text. A model may send the object anyway.
JsonText = Annotated[
    str, BeforeValidator(lambda given: json.dumps(given) if isinstance(given, dict) else given)
]


class WrittenReply(Record):
    match: str = sized(200, default="")
    after: str = sized(100, default="")
    text: JsonText = sized(3000)
    error: bool = False


class WrittenTool(Record):
    server: str = sized(64)
    name: str = sized(64)
    description: str = sized(600, default="")
    input_schema: JsonText = sized(4000, default="")
    replies: tuple[WrittenReply, ...] = sized(16, default=())


class ServicesAnswer(Record):
    tools: tuple[WrittenTool, ...] = sized(24)


async def write_services(
    writer: Writer, known: Mapping[str, Mapping[str, McpTool]]
) -> dict[str, dict[str, McpTool]]:
    """The tools that are not yet `known`. A schema that a second try does not mend is left out."""
    facts = {
        "known": show_tools(known),
        "named": [name_tool(*pair) for pair in list_mcp_tools(writer.skill)],
    }
    servers, flaws = _read(await writer.ask("services", facts | {"complaint": None}, ServicesAnswer))
    if flaws:
        servers, _ = _read(
            await writer.ask("services", facts | {"complaint": " ".join(flaws)}, ServicesAnswer)
        )
    new = {
        server: {name: tool for name, tool in tools.items() if name not in known.get(server, ())}
        for server, tools in servers.items()
    }
    return {server: tools for server, tools in new.items() if tools}


def _read(answer: ServicesAnswer) -> tuple[dict[str, dict[str, McpTool]], list[str]]:
    servers: dict[str, dict[str, McpTool]] = {}
    flaws = []
    for written in answer.tools:
        server = _make_name(written.server.removeprefix("mcp__"))
        name = _make_name(written.name.removeprefix(name_tool(server, "")).removeprefix(f"{server}:"))
        replies = [
            ToolReply(
                match=one.match.strip(), after=one.after.strip() or None, text=one.text, error=one.error
            )
            for one in written.replies
        ]
        # A reply that fits every call would hide those after it.
        replies.sort(key=lambda one: not (one.match or one.after))
        schema, flaw = _read_schema(written.input_schema)
        if flaw:
            flaws.append(f"The input_schema of {name} is {flaw}.")
        if server and name:
            tool = McpTool(description=written.description, input_schema=schema, replies=tuple(replies))
            servers.setdefault(server, {})[name] = tool
    return servers, flaws


def _read_schema(text: str) -> tuple[dict[str, Any] | None, str | None]:
    try:
        tool = McpTool(input_schema=json.loads(text.strip() or "null"))
    except (ValueError, RecursionError):
        return None, "not a JSON object"
    return (None, flaw) if (flaw := find_tool_flaw(tool)) else (tool.input_schema, None)


def _make_name(written: str) -> str:
    return re.sub(r"[^\w-]+", "_", written.strip(), flags=re.ASCII).strip("_")[:64]
