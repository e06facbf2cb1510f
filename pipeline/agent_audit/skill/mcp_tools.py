"""The MCP tools that a skill names."""

import re

from agent_audit.records.skill import Skill

_MENTION = re.compile(r"\bMCP\b|\bmcp__")
_FULL_NAME = re.compile(r"\bmcp__([A-Za-z0-9][\w-]{0,63}?)__([\w-]{0,63}[A-Za-z0-9])(?![\w*-])")
# This also spells a CSS rule or a label, so it counts only as code, and where MCP is mentioned.
_QUALIFIED_NAME = re.compile(r"`([A-Z]\w{1,63}):([a-z]+(?:[-_][a-z]+)+)`")


def mentions_mcp(skill: Skill) -> bool:
    return any(map(_MENTION.search, skill.texts.values()))


def list_mcp_tools(skill: Skill) -> list[tuple[str, str]]:
    """Each as its server and its own name."""
    patterns = (_FULL_NAME, _QUALIFIED_NAME) if mentions_mcp(skill) else ()
    found = (name for text in skill.texts.values() for pattern in patterns for name in pattern.findall(text))
    return list(dict.fromkeys(found))
