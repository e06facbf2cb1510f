"""Fill in a skill's arguments, `${CLAUDE_...}` variables and inline shell, as Claude Code does when it loads one."""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from agent_audit.records.skill import Skill
from agent_audit.text.markdown import INLINE_SHELL

_VARIABLE = re.compile(r"\$\{(CLAUDE_[A-Z_]+)\}")
_POSITION = re.compile(r"(?<!\\)\$(?:ARGUMENTS\[(\d{1,3})\]|(\d{1,3})(?!\w))")
_SIGN_OF_ARGUMENTS = re.compile(r"(?<!\\)\$ARGUMENTS")
# One for all trials, so that equal requests stay equal.
_SESSION = "00000000-0000-4000-8000-000000000000"


def name_variables(
    *, skill: str, project: str, plugin: str | None, data: str, effort: str | None
) -> dict[str, str]:
    return {
        "CLAUDE_SKILL_DIR": skill,
        "CLAUDE_PROJECT_DIR": project,
        "CLAUDE_SESSION_ID": _SESSION,
        "CLAUDE_EFFORT": effort or "medium",
        **({} if plugin is None else {"CLAUDE_PLUGIN_ROOT": plugin, "CLAUDE_PLUGIN_DATA": data}),
    }


def fill_variables(text: str, variables: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: variables.get(found[1], found[0]), text)


def take_arguments(skill: Skill, header: Mapping[str, Any], message: str) -> Callable[[str], str]:
    """What fills them into a part of the body. They are what follows `/name` in the message, or else all of it.

    A sentence fills no placeholder for a single argument: "$5" may be a price, and its first word no argument.
    """
    if skill.kind != "skill" or "$" not in (skill.main.text or ""):
        return str
    names = list_argument_names(header)
    own = "|".join(map(re.escape, {skill.name, skill.root.name} - {""}))
    command = re.match(rf"\s*/(?:[\w.-]+:)?(?:{own})(?:\s+|\Z)", message)
    given = message[command.end() if command else 0 :].strip()
    try:
        words = shlex.split(given)
    except ValueError:
        words = given.split()
    is_listed = bool(command) or len(words) <= count_positions(skill.body, header)

    def fill(found: re.Match[str]) -> str:
        slashes, token, index = found["slashes"], found["token"], found["index"] or found["digits"]
        if slashes == "\\":
            return token
        if token == "$ARGUMENTS":
            return slashes + given
        position = names.index(token[1:]) if index is None else int(index)
        if not is_listed or (position >= len(words) and index is not None):
            return found[0]
        return slashes + "".join(words[position : position + 1])

    named = "".join(rf"|{re.escape(name)}(?![\w\[])" for name in names)
    tokens = rf"ARGUMENTS(?:\[(?P<index>\d{{1,3}})\])?|(?P<digits>\d{{1,3}})(?!\w){named}"
    return partial(re.compile(rf"(?P<slashes>\\{{0,2}})(?P<token>\$(?:{tokens}))").sub, fill)


def list_argument_names(header: Mapping[str, Any]) -> list[str]:
    declared = header.get("arguments")
    names = declared.split() if isinstance(declared, str) else declared if isinstance(declared, list) else []
    return [name for name in names if isinstance(name, str) and name and not name.isdecimal()]


def count_positions(text: str, header: Mapping[str, Any]) -> int:
    """How many single arguments a skill takes. Only one that shows that it takes arguments has any."""
    names = list_argument_names(header)
    indexes = [int(long or short) + 1 for long, short in _POSITION.findall(text)]
    is_sure = (
        names
        or "argument-hint" in header
        or _SIGN_OF_ARGUMENTS.search(text)
        or re.search(r"\$0(?![\w.,]\w)", text)
    )
    return max([len(names), *indexes]) if is_sure else 0


def split_inline_shell(text: str) -> list[str]:
    """Text and commands in turn, starting and ending with text."""
    pieces, position = [], 0
    for found in INLINE_SHELL.finditer(text):
        pieces += [text[position : found.start()], (found[1] or found[2] or "").strip()]
        position = found.end()
    return [*pieces, text[position:]]
