"""What can be wrong with stand-in tools that a person or the writer has made."""

import re
from collections.abc import Iterator

from agent_audit.records.services import McpTool, Servers

# What every model's API takes in the name of a tool.
_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)


def find_server_flaws(servers: Servers, place: str) -> Iterator[str]:
    for server, tools in servers.items():
        for name, tool in tools.items():
            if not (_NAME.fullmatch(server) and _NAME.fullmatch(name)):
                yield f"{place}.{server}.{name}: a name may have only letters, digits, _ and -. Rename it."
            if isinstance(tool, McpTool) and (flaw := find_tool_flaw(tool)):
                yield f"{place}.{server}.{name}: {flaw}. Correct it there."


def find_tool_flaw(tool: McpTool) -> str | None:
    matches = [reply.match for reply in tool.replies if isinstance(reply.match, dict)]
    schemas = [tool.input_schema, *(wanted for match in matches for wanted in match.values())]
    if not (schemas := [schema for schema in schemas if isinstance(schema, dict)]):
        return None
    from agent_audit.checks.json_schema import find_schema_flaw

    if (tool.input_schema or {}).get("type", "object") != "object":
        return 'not the schema of a call\'s arguments, whose "type" is "object"'
    return next(filter(None, map(find_schema_flaw, schemas)), None)
