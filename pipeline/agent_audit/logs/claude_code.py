"""The rows that Claude Code writes to `~/.claude/projects`."""

import re
from collections.abc import Iterator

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

_SKILL_OPENING = "Base directory for this skill:"
# The program writes these as if the user had.
_NOT_TYPED = ("<local-command-", "<bash-", "<task-", "<agent-notification", "<ide_", "<system-reminder")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,3})\n?")


class ClaudeCodeLog:
    title = "Claude Code"

    def __init__(self) -> None:
        self._is_subagent: bool | None = None
        # The skill that was last asked for, whose text comes in a row of its own.
        self._asked = ""
        self._skill_calls: dict[str, str] = {}
        self._queued: list[str] = []
        self._asides: set[str] = set()

    @staticmethod
    def recognises(row: Row) -> bool:
        return row.get("type") in ("user", "assistant") and "content" in as_row(row.get("message"))

    def read(self, row: Row) -> Iterator[Event]:
        for text in self._take_queued(row):
            if text not in self._asides and not text.startswith(("/", *_NOT_TYPED)):
                self._asides.add(text)
                yield LoggedMessage("user", text, aside=True)
        if not self.recognises(row) or row.get("isCompactSummary") or row.get("isApiErrorMessage"):
            return
        if self._is_subagent is None:
            self._is_subagent = bool(row.get("isSidechain"))
            yield Entered(as_text(row.get("cwd")))
        # Older versions mix a subagent's rows, which never saw the skill, into its parent's log.
        if bool(row.get("isSidechain")) != self._is_subagent:
            return
        content = row["message"]["content"]
        if row["type"] == "assistant":
            if name := as_text(row.get("attributionSkill")):
                yield Loaded(name)
            yield from self._read_assistant(content)
        elif row.get("isMeta"):
            yield from self._read_skill(join_text(content), as_text(row.get("sourceToolUseID")))
        else:
            yield from self._read_user(content)

    def _take_queued(self, row: Row) -> list[str]:
        """What is typed during a turn gets no `user` row. Older versions log only its way through the queue."""
        attached = as_row(row.get("attachment"))
        if attached.get("commandMode") == "prompt" and not (attached.get("isMeta") or row.get("isSidechain")):
            return [join_text(attached.get("prompt"))]
        match row.get("operation"):
            case "enqueue":
                self._queued.append(join_text(row.get("content")))
            case "dequeue":
                del self._queued[:1]
            case "popAll":
                self._queued.clear()
            case "remove":
                taken, self._queued = self._queued, []
                return taken
        return []

    def _read_assistant(self, content: object) -> Iterator[Event]:
        self._asked, self._asides = "", set()
        for block in list_blocks(content):
            if block.get("type") == "text":
                yield LoggedMessage("assistant", as_text(block.get("text")))
            elif block.get("type") == "tool_use":
                call_id, name = as_text(block.get("id")), as_text(block.get("name"))
                given = as_row(block.get("input"))
                if name == "Skill":
                    self._skill_calls[call_id] = as_text(given.get("skill") or given.get("command"))
                yield Called(call_id, name, given, (as_text(given.get("file_path")),) * (name == "Read"))

    def _read_skill(self, text: str, call_id: str) -> Iterator[Event]:
        name = self._skill_calls.get(call_id) or self._asked
        if _SKILL_OPENING in text[:500]:
            folder, _, text = text.partition(_SKILL_OPENING)[2].partition("\n")
            yield Loaded(re.split(r"[/\\]", folder.strip().rstrip("/\\"))[-1] or name, text)
        if name and not text.startswith(_NOT_TYPED):
            self._asked = ""
            yield Loaded(name, text)

    def _read_user(self, content: object) -> Iterator[Event]:
        typed = []
        for block in list_blocks(content):
            if block.get("type") == "tool_result":
                yield from self._read_result(block)
            elif not (text := as_text(block.get("text")).strip()).startswith(_NOT_TYPED):
                typed.append(text)
        text = "\n".join(filter(None, typed))
        if text.startswith("<command-"):
            command, arguments = (_between(text, f"command-{part}") for part in ("name", "args"))
            self._asked, text = command.removeprefix("/"), f"{command} {arguments}".strip()
        yield LoggedMessage("user", text)

    def _read_result(self, block: Row) -> Iterator[Event]:
        call_id, text = as_text(block.get("tool_use_id")), join_text(block.get("content"))
        if not block.get("is_error"):
            yield Returned(call_id, text)
            # A forked skill runs in a subagent, which has a log of its own.
            if call_id in self._skill_calls and "(forked" not in text[:200]:
                self._asked = self._skill_calls[call_id]
                yield Loaded(self._asked)
        elif found := _EXIT_CODE.match(text):
            yield Returned(call_id, text[found.end() :], int(found[1]) or 1)
        else:
            yield Returned(call_id, text, 1)


def _between(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
