"""Stand-ins for MCP servers and commands, as a suite or a case declares them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from agent_audit.records.record import Record

Program = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class Choice(Record):
    """When a reply is given. The first reply that fits a call answers it."""

    after: str | None = Field(
        default=None, description="Only once a call that holds this text has succeeded."
    )
    times: int | None = Field(default=None, ge=1, description="For at most so many calls.")


class StandIn(Choice):
    """One reply of a command, given when its arguments contain `match`."""

    match: str = ""
    stdout: str = ""
    exit_code: int = Field(default=0, ge=0, le=255)


class ToolReply(Choice):
    """One reply of an MCP tool. `text` may quote the call, as in {{input.title}}."""

    model_config = ConfigDict(extra="forbid")

    match: str | dict[str, Any] = Field(
        default="",
        description="Text in the arguments, or for each dotted path the value or JSON Schema that it must have.",
    )
    text: str = ""
    error: bool = False


class McpTool(Record):
    """A call that does not fit `input_schema` is rejected, as a real server would reject it."""

    model_config = ConfigDict(extra="forbid")

    description: str = ""
    input_schema: dict[str, Any] | None = None
    replies: tuple[ToolReply, ...] = ()


# By server and tool. Plain text is a tool that takes any arguments and always gives that reply.
Servers = dict[str, dict[str, McpTool | str]]
Commands = dict[Program, tuple[StandIn, ...]]


@dataclass(frozen=True)
class StandIns:
    """All that answers one trial's calls."""

    mcp: Mapping[str, Mapping[str, McpTool]] = field(default_factory=dict)
    commands: Mapping[str, tuple[StandIn, ...]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.mcp or self.commands)

    def overlay(self, mcp: Servers, commands: Commands) -> "StandIns":
        """With these replies tried first. A server that is given no tools is not connected."""
        servers = dict(self.mcp)
        for server, tools in mcp.items():
            known = servers.pop(server, {})
            if tools:
                servers[server] = {**known, **{n: _overlay(known.get(n), one) for n, one in tools.items()}}
        own = {name: (*replies, *self.commands.get(name, ())) for name, replies in commands.items()}
        return StandIns(servers, {**self.commands, **own})


def name_tool(server: str, tool: str) -> str:
    """The name that assertions use."""
    return f"mcp__{server}__{tool}"


def _overlay(under: McpTool | None, over: McpTool | str) -> McpTool:
    tool = McpTool(replies=(ToolReply(text=over),)) if isinstance(over, str) else over
    if under is None:
        return tool
    return McpTool(
        description=tool.description or under.description,
        input_schema=tool.input_schema or under.input_schema,
        replies=(*tool.replies, *under.replies),
    )
