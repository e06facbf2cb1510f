"""The rows that Codex writes to `~/.codex/sessions`."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from agent_audit.logs.events import (
    Called,
    Entered,
    Event,
    Loaded,
    LoggedMessage,
    Returned,
    Row,
    as_row,
    as_text,
    join_text,
    list_blocks,
)
from agent_audit.targets.agents.headless.shell_reads import interpret

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell")
_SKILL = re.compile(r"<skill>\s*<name>([^<]*)</name>(?:\s*<path>[^<]*</path>)?")
# The program writes its settings as if the user had, in tags such as <environment_context>.
_NOT_TYPED = re.compile(r"<[a-z]+(?:_[a-z]+)+>|# AGENTS\.md instructions")
_OUTPUT_HEAD = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process \w+|Exit code|Original token|Total output).*\n)+Output:\n?"
)
_EXIT_CODE = re.compile(r"(?:exited with code|Exit code:) -?(\d{1,3})")
_SKILL_FILE = re.compile(r"(?i)([^/\\]+)[/\\]SKILL\.md$")
_LONGEST_READ_CHARS = 2000


class CodexLog:
    title = "Codex"

    def __init__(self) -> None:
        # Codex has no tool for skills. It loads one by reading its file.
        self._reading: dict[str, list[str]] = {}

    @staticmethod
    def recognises(row: Row) -> bool:
        return row.get("type") in ("session_meta", "response_item") and isinstance(row.get("payload"), dict)

    def read(self, row: Row) -> Iterator[Event]:
        if not self.recognises(row):
            return
        item = row["payload"]
        kind, call_id = as_text(item.get("type")), as_text(item.get("call_id"))
        if row["type"] == "session_meta":
            yield Entered(as_text(item.get("cwd")))
        elif kind == "message" and item.get("role") == "assistant":
            yield LoggedMessage("assistant", join_text(item.get("content")))
        elif kind == "message" and item.get("role") == "user":
            yield from _read_user(item.get("content"))
        elif kind.endswith("_call"):
            call = _read_call(call_id, kind, item)
            if names := [found[1] for path in call.opens if (found := _SKILL_FILE.search(path))]:
                self._reading[call_id] = names
            yield call
        elif kind.endswith("_call_output"):
            result = _read_result(call_id, item.get("output"))
            yield result
            for name in self._reading.pop(call_id, ()):
                if not result.exit_code:
                    yield Loaded(name, result.text, opened=True)


def _read_user(content: object) -> Iterator[Event]:
    typed = []
    for block in list_blocks(content):
        text = as_text(block.get("text")).strip()
        if found := _SKILL.match(text):
            yield Loaded(found[1].strip(), text[found.end() :].removesuffix("</skill>"))
        elif text.startswith("<turn_aborted>"):
            typed.append("[Request interrupted by user]")
        elif not _NOT_TYPED.match(text):
            typed.append(text)
    yield LoggedMessage("user", "\n".join(filter(None, typed)))


def _read_call(call_id: str, kind: str, item: Row) -> Called:
    name, given = as_text(item.get("name")) or kind.removesuffix("_call"), item.get("arguments")
    given = _decode(given) or as_row(item.get("action")) or {"input": item.get("input") or given or ""}
    if name in _SHELLS:
        command = _spell_command(given.get("cmd") or given.get("command"))
        meanings = interpret(command)[0] if len(command) <= _LONGEST_READ_CHARS else []
        opens = tuple(one["file_path"] for tool, one in meanings if tool == "Read")
        return Called(call_id, "Bash", {"command": command}, opens)
    if (server := as_text(item.get("namespace"))).startswith("mcp__"):
        name = f"{server.removesuffix('__')}__{name}"
    return Called(call_id, "AskUserQuestion" if name == "request_user_input" else name, given)


def _spell_command(command: object) -> str:
    """Older versions give a list of words, which is mostly `bash -lc SCRIPT`."""
    if not isinstance(command, list):
        return as_text(command)
    words = [*map(str, command)]
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _read_result(call_id: str, output: object) -> Returned:
    wrapped = _decode(output)
    if isinstance(code := as_row(wrapped.get("metadata")).get("exit_code"), int):
        return Returned(call_id, as_text(wrapped.get("output")), abs(code))
    text, code = join_text(as_row(output).get("content", output)), 0
    if head := _OUTPUT_HEAD.match(text):
        found = _EXIT_CODE.search(head[0])
        text, code = text[head.end() :], int(found[1]) if found else 0
    return Returned(call_id, text, code)


def _decode(value: object) -> Row:
    with suppress(ValueError, RecursionError):
        return as_row(json.loads(value) if isinstance(value, str) and value.startswith("{") else value)
    return {}
