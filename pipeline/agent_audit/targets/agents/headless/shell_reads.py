"""Tell which file tools a shell command stands for. Codex has none, and reads and searches through its shell."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import Any

Meaning = tuple[str, dict[str, Any]]

_READERS = ("cat", "head", "tail", "nl", "sed")
# These options are followed by a value, which is no file.
_VALUED = {"head": ("-n", "-c"), "tail": ("-n", "-c"), "nl": ("-b", "-w", "-s"), "rg": ("-g", "--glob", "-t")}


def interpret(script: str) -> tuple[list[Meaning], bool]:
    """The Read, Grep and Glob calls in a script, and whether it does nothing but read files."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        words = list(lexer)
    except ValueError:
        return [], False
    # What follows the start of a here-document is text, and may look like commands.
    if "<<" in words:
        return [], False
    steps = [
        list(group) for ends, group in groupby(words, lambda w: w.strip() in ("", ";", "&&")) if not ends
    ]
    found = [list(_interpret_step(step)) for step in steps]
    meanings = [meaning for step in found for meaning in step]
    return meanings, bool(found) and all(found) and all(name == "Read" for name, _ in meanings)


def _interpret_step(words: list[str]) -> Iterator[Meaning]:
    stages = [list(group) for piped, group in groupby(words, "|".__eq__) if not piped]
    if not stages or any(word in (">", ">>", "||") for word in words):
        return
    (program, *rest), *filters = stages
    valued = _VALUED.get(program, ())
    operands = [
        w for before, w in zip(["", *rest], rest, strict=False) if w[:1] != "-" and before not in valued
    ]
    if program == "find" or (program == "rg" and "--files" in rest):
        yield "Glob", {"pattern": shlex.join(rest)}
    elif program in ("rg", "grep") and operands:
        yield "Grep", {"pattern": operands[0], "path": operands[-1] if operands[1:] else "."}
    elif program in _READERS and all(stage[0] in _READERS for stage in filters):
        if program == "sed":
            operands = operands[1:] if rest[:1] == ["-n"] and "-i" not in rest else []
        yield from (("Read", {"file_path": path}) for path in operands)
