"""Make text and paths fit to print."""

import re
from pathlib import Path

# Control codes (but tab and newline), line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# CI runners obey `::command` at the start of a line, and `##[command]` anywhere in one.
_CI_COMMAND = re.compile(r"(?m)^(\s*:)(?=:)|(##)(?=(?:vso)?\[)")


def printable(text: str) -> str:
    """Spell out whatever a terminal or a CI log would otherwise act on."""
    shown = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _CI_COMMAND.sub(lambda match: match[0] + "\\", shown)


def join_blocks(*blocks: list[str]) -> str:
    """Each block's lines, with a blank line between blocks. An empty block is left out."""
    return "\n\n".join("\n".join(block) for block in blocks if block)


def near(path: Path) -> str:
    """The path as short as the current folder allows."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
