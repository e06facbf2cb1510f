"""What an agent said and did. Every driver records tools under the names that assertions use, such as Bash."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os.path import normpath
from pathlib import Path
from typing import Any

from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer, ToolCall
from agent_audit.sandbox.trial_folder import TrialFolder

MAX_RESULT_CHARS = 50_000
SKILL_TEXT = "[the skill's own text, left out]"


@dataclass
class Call:
    """`result` is None until the tool has answered."""

    name: str
    input: dict[str, Any]
    result: str | None = None
    failed: bool = False
    by_subagent: bool = False


@dataclass
class Transcript:
    """`skill` is the one that the agent was told to read. `replies` has one entry for each turn begun.

    `final` is the last of the messages that make up the latest reply.
    """

    folder: TrialFolder
    skill: Skill | None = None
    replies: list[str] = field(default_factory=list)
    final: str = ""
    thinking: list[str] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    skill_read: bool = False
    _after_call: bool = False

    def begin_turn(self) -> None:
        self.replies.append("")
        self.final = ""

    def add_text(self, text: str) -> None:
        """Text after a tool call starts a paragraph. Other text continues a reply cut at the token limit."""
        if self._after_call and self.replies[-1]:
            self.replies[-1] += "\n\n"
        self.replies[-1] += text
        self.final = text if self._after_call else self.final + text
        self._after_call = False

    def add_message(self, text: str) -> None:
        """A whole message, which starts a paragraph."""
        self._after_call = True
        self.add_text(text)

    def add_thinking(self, text: str) -> None:
        if text.strip():
            self.thinking.append(_clip(text))

    def add_call(self, call_id: str, name: str, given: dict[str, Any], *, by_subagent: bool = False) -> None:
        self.calls[call_id] = Call(name, given, by_subagent=by_subagent)
        self._after_call = True

    def add_result(self, call_id: str, result: str, failed: bool) -> None:
        if (call := self.calls.get(call_id)) is None:
            return
        call.result, call.failed = result, failed
        if not self.skill_read and len(self.replies) == 1 and not call.by_subagent and self._shows_main(call):
            # Text from before the read is dropped, since the agent wrote it without having seen the skill.
            self.skill_read = True
            self.replies[-1] = self.final = ""

    def fill(self, answer: Answer, clean: Callable[[str], str]) -> Answer:
        """The answer with what was said and done. If it has a fault, the reply is only `partial`."""
        *earlier, reply = map(clean, self.replies or [""])
        said = {
            "earlier": tuple(earlier),
            "thinking": tuple(clean(self.folder.shorten(text)) for text in self.thinking),
            "tool_calls": self._list_calls(clean),
        }
        if answer.fault is not None:
            return answer.model_copy(update={**said, "partial": reply or None})
        final = clean(self.final)
        return answer.model_copy(update={**said, "output": reply, "final": None if final == reply else final})

    def _list_calls(self, clean: Callable[[str], str]) -> tuple[ToolCall, ...]:
        """The calls as evidence: without the ordered read, the skill's words or this trial's paths."""

        def tidy(value: Any) -> Any:
            if isinstance(value, dict):
                return {clean(key): tidy(item) for key, item in value.items()}
            if isinstance(value, list):
                return [tidy(item) for item in value]
            return clean(self.folder.shorten(value)) if isinstance(value, str) else value

        return tuple(
            ToolCall(
                name=call.name,
                input=tidy(call.input),
                result=_clip(tidy(self._without_skill_text(call))),
                failed=call.failed or call.result is None,
                by_subagent=call.by_subagent,
            )
            for call in self.calls.values()
            if not self._only_reads_main(call)
        )

    def _path_of(self, call: Call) -> Path:
        given = call.input.get("file_path") or call.input.get("path") or "."
        return Path(normpath(self.folder.work / str(given)))

    def _only_reads_main(self, call: Call) -> bool:
        if self.skill is None:
            return False
        main = self.folder.skill / self.skill.main.path
        if call.name == "Bash":
            words = [word.strip("'\"") for word in str(call.input.get("command")).split()]
            return words == ["cat", str(main)]
        return call.name == "Read" and self._path_of(call) == main

    def _shows_main(self, call: Call) -> bool:
        if self.skill is None or call.failed:
            return False
        body = self.skill.body.strip()
        return self._only_reads_main(call) or (bool(body) and body in (call.result or ""))

    def _without_skill_text(self, call: Call) -> str:
        result = call.result or ""
        if self.skill is None or call.failed:
            return result
        if call.name in ("Read", "Grep") and self._path_of(call).is_relative_to(self.folder.skill):
            return SKILL_TEXT
        command = str(call.input.get("command", ""))
        for path, text in self.skill.texts.items():
            if Path(path).name in command and text.strip():
                result = result.replace(text.strip(), SKILL_TEXT)
        return result


def _clip(text: str) -> str:
    extra = len(text) - MAX_RESULT_CHARS
    return text if extra <= 0 else f"{text[:MAX_RESULT_CHARS]}\n[{extra} more characters]"
