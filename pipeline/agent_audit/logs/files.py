"""Find the logs under a path that the user named, and read one a line at a time."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.logs.claude_code import ClaudeCodeLog
from agent_audit.logs.codex import CodexLog
from agent_audit.logs.events import Event, Row, as_row

# A longer row is an attachment or a dump, and parsing it would take several times its size in memory.
_LONGEST_ROW_CHARS = 16_000_000
_DECODER, _NOT_SPACE = json.JSONDecoder(strict=False), re.compile(r"\S")
_WHERE = "Claude Code keeps its .jsonl logs in ~/.claude/projects, and Codex in ~/.codex/sessions."


def find_logs(path: Path) -> list[Path]:
    """A link is not followed, since it may lead out of the folder that was named."""
    if not path.exists():
        raise AuditError(f"{path}: no such file or folder. {_WHERE}")
    if not path.is_dir():
        return [path]
    found = (one for one in path.rglob("*") if one.suffix.lower() == ".jsonl")
    if logs := sorted(one for one in found if one.is_file() and not one.is_symlink()):
        return logs
    raise AuditError(f"{path} holds no .jsonl file. {_WHERE}")


class Log:
    """Its events, in order. Afterwards `torn` counts the lines that could not be read.

    Reading raises `AuditError` if the file cannot be opened, or has no row of a known program.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.torn = 0

    def __iter__(self) -> Iterator[Event]:
        reader: ClaudeCodeLog | CodexLog | None = None
        if not self.path.is_file():
            state = "is not a file" if self.path.exists() else "does not exist"
            raise AuditError(f"{self.path} {state}. Name one log. {_WHERE}")
        try:
            for row in self._read_rows():
                reader = reader or next(
                    (one() for one in (ClaudeCodeLog, CodexLog) if one.recognises(row)), None
                )
                yield from reader.read(row) if reader else ()
        except OSError as error:
            raise AuditError(f"{self.path}: {error.strerror}. Name a log that you may read.") from error
        if reader is None:
            raise AuditError(f"{self.path} holds no conversation of Claude Code or Codex. {_WHERE}")

    def _read_rows(self) -> Iterator[Row]:
        with self.path.open("rb") as raw:
            encoding = json.detect_encoding(raw.peek(4)[:4])
            with io.TextIOWrapper(raw, encoding, errors="replace") as lines:
                while line := lines.readline(_LONGEST_ROW_CHARS):
                    yield from self._split_rows(line)
                    while line and not line.endswith("\n"):
                        line = lines.readline(_LONGEST_ROW_CHARS)

    def _split_rows(self, line: str) -> Iterator[Row]:
        """Where two logs were joined, a line may hold the last row of one and the first of the other."""
        end = 0
        while start := _NOT_SPACE.search(line, end):
            try:
                value, end = _DECODER.raw_decode(line, start.start())
            except (ValueError, RecursionError):
                self.torn += 1
                return
            yield as_row(value)
