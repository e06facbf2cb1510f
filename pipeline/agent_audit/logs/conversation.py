"""The part of a log in which a skill was in use, cut to size and with nothing private left in it."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from agent_audit.logs.events import Called, Entered, Event, Loaded, LoggedMessage, Returned
from agent_audit.logs.files import Log
from agent_audit.logs.privacy import scrub, scrub_json
from agent_audit.prompts.transcript import keep_ends
from agent_audit.records.skill import Skill
from agent_audit.skill.layout import is_file

MOST_CHARS = 150_000
_MESSAGE_CHARS, _RESULT_CHARS, _SHOWN_RESULT_CHARS, _SHOWN_INPUT_CHARS = 20_000, 8000, 800, 6000
# Text is cut twice, so that a secret which the first cut splits goes with the second.
_MARGIN_CHARS = 1000
_SKILL_CHARS, _MOST_VERSIONS, _EARLIER_MESSAGES, _MOST_DEPTH = 400_000, 8, 3, 12
LINE_NUMBER = re.compile(r"(?m)^ *\d+[→\t]")
_PATCHED = re.compile(r"\*\*\* (?:Update|Add) File: ([^\n\\]{1,500})")


@dataclass
class LoggedStep:
    """A message, or a call of `tool` whose result is the `text`. `opens` lists the files that it read."""

    kind: Literal["user", "assistant", "call", "note"]
    text: str = ""
    tool: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    exit_code: int = 0
    opens: tuple[str, ...] = ()
    answered: bool = True

    @property
    def work(self) -> str:
        """What the assistant itself wrote."""
        if self.kind != "call":
            return self.text if self.kind == "assistant" else ""
        spelt = (
            f"{name}: {one if isinstance(one, str) else json.dumps(one, ensure_ascii=False)}"
            for name, one in self.input.items()
        )
        return f"[Tool call: {self.tool}]\n" + keep_ends("\n".join(spelt), _SHOWN_INPUT_CHARS)

    def show(self) -> str:
        if self.kind == "call":
            outcome = "Error: this call failed" if self.exit_code else "Result"
            return f"{self.work}\n[{outcome}]\n{keep_ends(self.text, _SHOWN_RESULT_CHARS)}"
        return f"[{self.text}]" if self.kind == "note" else f"[{self.kind.capitalize()}]\n{self.text}"


@dataclass(frozen=True)
class Conversation:
    """`steps` start at the request that loaded the skill or, if none did, at the first.

    `earlier` holds the user's last few messages before that. `versions` has the main file as each load gave
    it, and `opened` the skill's other files as they were read. `cut` counts the steps left out of the middle.
    """

    loaded: bool
    earlier: Sequence[str]
    steps: Sequence[LoggedStep]
    versions: Sequence[str]
    opened: dict[str, str]
    folder: str
    cut: int
    torn: int

    def show(self) -> str:
        before = (f"[User, earlier]\n{text}" for text in self.earlier)
        return "\n\n".join([*before, *(step.show() for step in self.steps)])

    @property
    def work(self) -> str:
        return "\n\n".join(filter(None, (step.work for step in self.steps)))


def read_conversation(
    path: Path, skill: Skill, most_chars: int = MOST_CHARS, *, whole: bool = False
) -> Conversation:
    """Raises `AuditError` if the file is no log. Memory does not grow with the file.

    For a case it is wanted `whole`: with longer tool results, and with steps even if it never loaded the skill.
    """
    log, reader = Log(path), _Reader(skill, most_chars, whole)
    for event in log:
        reader.take(event)
    return reader.finish(log.torn)


class _Window:
    """The start and the end of a run of steps, within a size."""

    def __init__(self, most_chars: int) -> None:
        self.cut = 0
        self._head: list[LoggedStep] = []
        self._tail: deque[tuple[LoggedStep, int]] = deque()
        self._head_room, self._tail_room = most_chars * 2 // 3, most_chars // 3

    def add(self, step: LoggedStep) -> None:
        size = len(step.show())
        if not self._tail and (size <= self._head_room or not self._head):
            self._head.append(step)
            self._head_room -= size
            return
        self._tail.append((step, size))
        self._tail_room -= size
        while self._tail_room + self._head_room < 0 and len(self._tail) > 1:
            self._tail_room += self._tail.popleft()[1]
            self.cut += 1

    def __iter__(self) -> Iterator[LoggedStep]:
        yield from self._head
        if self.cut:
            yield LoggedStep("note", f"{self.cut} steps are left out here")
        yield from (step for step, _ in self._tail)


class _Reader:
    def __init__(self, skill: Skill, most_chars: int, whole: bool) -> None:
        self._is_wanted_whole, self._result_chars = whole, _RESULT_CHARS if whole else _SHOWN_RESULT_CHARS
        self._skill, self._most_chars = skill, most_chars
        self._message_chars = min(_MESSAGE_CHARS, most_chars // 4)
        self._names = {skill.name, skill.root.name if skill.kind == "skill" else skill.path.stem}
        # Until the skill is loaded, `_turn` starts afresh with each request.
        self._whole, self._turn = _Window(most_chars), _Window(most_chars)
        self._requests: deque[str] = deque(maxlen=1 + _EARLIER_MESSAGES)
        self._waiting: dict[str, LoggedStep] = {}
        self._versions: list[str] = []
        self._opened: dict[str, str] = {}
        self._folder = ""
        self._loaded = self._invoked = self._edited = False

    def take(self, event: Event) -> None:
        match event:
            case Entered():
                self._folder = self._folder or event.folder
            case LoggedMessage() if event.text.strip():
                starts_turn = event.by == "user" and not event.aside
                if starts_turn:
                    self._give_up_waiting()
                text = keep_ends(event.text.strip(), self._message_chars + _MARGIN_CHARS)
                if starts_turn and not self._loaded:
                    self._requests.append(text)
                    self._turn = _Window(self._most_chars)
                self._add(LoggedStep(event.by, text))
            case Called():
                if event.id in self._waiting:
                    self._give_up_waiting()
                given = _clip(event.input, _SHOWN_INPUT_CHARS + _MARGIN_CHARS)
                self._edited |= any(map(self._name_file, _PATCHED.findall(str(given))))
                self._waiting[event.id] = LoggedStep("call", "", event.name, given, opens=event.opens)
            case Returned() if step := self._waiting.pop(event.id, None):
                self._add_result(step, event)
            case Loaded() if event.name.removeprefix("/").rpartition(":")[2] in self._names:
                self._load(event)

    def _add_result(self, step: LoggedStep, result: Returned) -> None:
        step.text, step.exit_code = (
            keep_ends(result.text, self._result_chars + _MARGIN_CHARS),
            result.exit_code,
        )
        own = [file for path in step.opens if (file := self._name_file(path))]
        for file in own * (not result.exit_code):
            text = self._opened.get(file, "") + "\n" + LINE_NUMBER.sub("", result.text[:_SKILL_CHARS])
            self._opened[file] = text[:_SKILL_CHARS]
            step.text, step.opens = "(text of the skill)", ()
        if any(map(self._is_private, step.opens)):
            step.text, step.opens = "(a private file of the skill)", ()
        self._add(step)

    def _name_file(self, path: str) -> str | None:
        return next((file for file in self._list_names(path) if file in self._skill.texts), None)

    def _is_private(self, path: str) -> bool:
        """True for a file in the skill's folder that git ignores, or that holds a secret."""
        public = {file.path for file in self._skill.files if not file.withheld}
        return any(name not in public and is_file(self._skill.root / name) for name in self._list_names(path))

    def _list_names(self, path: str) -> Iterator[str]:
        """What the skill may call a file, wherever the skill was installed."""
        path = "/" + path.replace("\\", "/")
        return (path.rpartition(f"/{name}/")[2] for name in sorted(self._names) if f"/{name}/" in path)

    def _load(self, event: Loaded) -> None:
        if not self._loaded:
            self._turn.add(LoggedStep("note", "The skill is loaded here"))
        self._loaded, self._invoked = True, self._invoked or not event.opened
        text = (event.text or "")[:_SKILL_CHARS]
        if text and not event.opened and text not in self._versions and len(self._versions) < _MOST_VERSIONS:
            self._versions.append(text)

    def _give_up_waiting(self) -> None:
        for step in self._waiting.values():
            self._add(replace(step, text="(the log has no result)", answered=False))
        self._waiting.clear()

    def _add(self, step: LoggedStep) -> None:
        self._turn.add(step)
        if not self._invoked:
            self._whole.add(step)

    def finish(self, torn: int) -> Conversation:
        self._give_up_waiting()
        main = self._opened.pop(self._skill.main.path, None)
        # An agent that opens the skill and then edits it is working on it, not by it.
        loaded = self._invoked or (self._loaded and not self._edited)
        window = self._turn if loaded else self._whole
        return Conversation(
            loaded=loaded,
            earlier=[keep_ends(scrub(text), self._message_chars // 10) for text in self._requests][:-1]
            * loaded,
            steps=[self._scrub(step) for step in window] if loaded or self._is_wanted_whole else [],
            versions=[scrub(text) for text in self._versions or filter(None, [main])],
            opened={file: scrub(text) for file, text in self._opened.items()},
            folder=scrub(self._folder),
            cut=window.cut,
            torn=torn,
        )

    def _scrub(self, step: LoggedStep) -> LoggedStep:
        return replace(
            step,
            text=keep_ends(
                scrub(step.text), self._result_chars if step.kind == "call" else self._message_chars
            ),
            tool=scrub(step.tool),
            input=_clip(scrub_json(step.input), _SHOWN_INPUT_CHARS),
            opens=tuple(map(scrub, step.opens)),
        )


def _clip(value: Any, most: int, depth: int = 0) -> Any:
    if isinstance(value, str):
        return keep_ends(value, most)
    if depth > _MOST_DEPTH:
        return "…"
    if isinstance(value, dict):
        return {key: _clip(one, most, depth + 1) for key, one in value.items()}
    return [_clip(one, most, depth + 1) for one in value] if isinstance(value, list) else value
