"""Frontmatter rules: the Agent Skills specification, agents, and what Claude Code silently misreads."""

import re
import unicodedata
from collections.abc import Iterator

from agent_audit.lint.catalogue import Hit
from agent_audit.records.skill import Skill
from agent_audit.skill.frontmatter import TOOL_KEYS, find_key_line
from agent_audit.skill.layout import MAIN_FILE
from agent_audit.text.phrases import find_nearest

_SPECIFIED = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_CLAUDE_CODE = (
    *("when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable"),
    *("model", "effort", "context", "agent", "hooks", "paths", "shell", "disallowed-tools"),
)
_RESERVED = re.compile(r"(?i)anthropic|claude")
_XML_TAG = re.compile(r"<[/!?]?[^\W\d][^<>]*>")
_MAX_NAME_CHARS = 64
_MAX_DESCRIPTION_CHARS = 1024
_MAX_LISTED_CHARS = 1536
_MAX_COMPATIBILITY_CHARS = 500


def check_header(skill: Skill) -> Iterator[Hit]:
    if skill.body_line == 1:
        return
    if not skill.description:
        message = "No description, so a model cannot tell when to use this. Add `description:` with text."
        yield Hit("description-missing", find_key_line(skill, "description"), message)
    if not skill.header.get("name") and not skill.path.name.endswith(".agent.md"):
        yield Hit("name-missing", 1, f"The frontmatter sets no name. Add `name: {skill.name}`.")
    yield from _check_cut(skill)
    if skill.kind == "agent":
        yield from _check_agent(skill)
    else:
        yield from _check_name(skill)
        yield from _check_keys(skill)
        yield from _check_values(skill)


def _check_cut(skill: Skill) -> Iterator[Hit]:
    first = find_key_line(skill, "description")
    lines = (skill.main.text or "").split("\n", skill.body_line)[first - 1 : skill.body_line - 1]
    entry = re.match(r"description:\s*+(?![\"'|>])(.*(?:\n[ \t].*)*)", "\n".join(lines))
    if entry and (cut := re.search(r"[ \t](#.*)", entry[1])) and cut[1].strip() not in skill.description:
        message = "YAML takes ` #` for a comment, so the description stops there. Put it in quotes."
        if not re.match(r"#\s*agent-audit", cut[1]):
            yield Hit(
                "description-cut", first + entry[0].count("\n", 0, entry.start(1) + cut.start()), message
            )


def _check_agent(skill: Skill) -> Iterator[Hit]:
    if skill.root.parts[-2:] == (".claude", "agents") and not _is_plain_name(skill.name):
        message = "Claude Code documents agent names as lower-case words with hyphens. Rename it."
        yield Hit("agent-name-format", find_key_line(skill, "name"), message)
    for key in TOOL_KEYS:
        if key in skill.header and "tools" not in skill.header:
            message = f"`{key}` does not restrict an agent, which then gets every tool. Rename it to `tools`."
            yield Hit("agent-tools-key", find_key_line(skill, key), message)


def _check_name(skill: Skill) -> Iterator[Hit]:
    line = find_key_line(skill, "name")
    if skill.main.path != MAIN_FILE:
        yield Hit(
            "filename-case", 1, f"Claude Code on Linux does not find this file. Rename it to {MAIN_FILE}."
        )
    if not _is_plain_name(skill.name) or len(skill.name) > _MAX_NAME_CHARS:
        message = (
            "The specification allows only lower-case letters, digits and single hyphens in a name, "
            f"up to {_MAX_NAME_CHARS} characters. Rename it."
        )
        yield Hit("name-format", line, message)
    if reserved := _RESERVED.search(skill.name):
        message = f"claude.ai and the Claude API refuse a skill with `{reserved[0]}` in its name. Rename it."
        yield Hit("name-reserved", line, message)
    if unicodedata.normalize("NFKC", skill.name) != unicodedata.normalize("NFKC", skill.root.name):
        message = (
            f"The name is `{skill.name[:80]}` but Claude Code lists the skill by its folder, "
            f"`{skill.root.name}`. Make them the same."
        )
        yield Hit("name-folder-mismatch", line, message)


def _check_keys(skill: Skill) -> Iterator[Hit]:
    extra = []
    for key in (key for key in skill.header if key not in _SPECIFIED):
        meant = _find_meant_key(key)
        if meant and meant not in skill.header:
            message = f"`{key}` is not a key that a skill's loader documents. Rename it to `{meant}`."
            yield Hit("key-misspelt", find_key_line(skill, key), message)
        else:
            extra.append(key)
    if extra:
        message = (
            f"The specification's validator rejects {', '.join(f'`{key[:40]}`' for key in extra[:8])}. "
            "To be portable, move what your client does not need under `metadata`."
        )
        yield Hit("key-not-portable", find_key_line(skill, extra[0]), message)


def _find_meant_key(key: str) -> str | None:
    if key in TOOL_KEYS:
        return "allowed-tools"
    # Other tools define `agents`, so it is not reported as a misspelling of `agent`.
    if key in _CLAUDE_CODE or key == "agents":
        return None
    return find_nearest(key, (*_SPECIFIED, *_CLAUDE_CODE))


def _check_values(skill: Skill) -> Iterator[Hit]:
    line, length = find_key_line(skill, "description"), len(skill.description)
    if length > _MAX_DESCRIPTION_CHARS:
        message = (
            f"The description has {length:,} characters; the limit is {_MAX_DESCRIPTION_CHARS:,}. Shorten it."
        )
        yield Hit("description-too-long", line, message)
    if tag := _XML_TAG.search(skill.description):
        message = (
            f"claude.ai and the Claude API refuse a description that holds an XML tag, as `{tag[0][:40]}` is. "
            "Write it without the angle brackets."
        )
        yield Hit("description-xml", line, message)
    if length + len(str(skill.header.get("when_to_use") or "")) > _MAX_LISTED_CHARS:
        message = (
            f"Claude Code shows the model only about {_MAX_LISTED_CHARS:,} characters of the description and "
            "`when_to_use`. Shorten them, with the trigger words first."
        )
        yield Hit("description-truncated", line, message)
    metadata = skill.header.get("metadata") or {}
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        message = "The specification makes `metadata` a map of strings. Put each value in quotes."
        yield Hit("field-invalid", find_key_line(skill, "metadata"), message)
    compatibility = skill.header.get("compatibility") or ""
    if not isinstance(compatibility, str) or len(compatibility) > _MAX_COMPATIBILITY_CHARS:
        message = f"`compatibility` must be text of up to {_MAX_COMPATIBILITY_CHARS} characters. Rewrite it."
        yield Hit("field-invalid", find_key_line(skill, "compatibility"), message)
    if skill.header.get("disable-model-invocation") in (True, "true"):
        message = (
            "The model is never offered this skill; only a /command loads it. Remove the key if unintended."
        )
        yield Hit("model-invocation-disabled", find_key_line(skill, "disable-model-invocation"), message)


def _is_plain_name(name: str) -> bool:
    return name == name.lower() and all(word.isalnum() for word in name.split("-"))
