"""What an agent said and did. Every driver records tools under the names that assertions use, such as Bash."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from os.path import normpath
from pathlib import Path
from typing import Any, Literal

from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer, Said, Step, ToolCall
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


@dataclass(eq=False)
class Text:
    by: Literal["user", "assistant"]
    text: str
    may_go_on: bool = False

    @property
    def is_said(self) -> bool:
        return self.by == "user" or bool(self.text.strip())


@dataclass
class Transcript:
    """`skill` is the one that the agent was told to read. `steps` is all that followed the opening message."""

    folder: TrialFolder
    skill: Skill | None = None
    steps: list[Text | Call] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    skill_read: bool = False
    turn: int = 1
    _turn_start: int = 0

    @property
    def latest(self) -> list[Text]:
        """The agent's messages since the user last spoke."""
        return [step for step in self.steps[self._turn_start :] if isinstance(step, Text)]

    @property
    def reply(self) -> str:
        return "\n\n".join(one.text for one in self.latest)

    def list_said(self, clean: Callable[[str], str]) -> list[Said]:
        """What the user has seen."""
        texts = (step for step in self.steps if isinstance(step, Text) and step.is_said)
        return [Said(by=one.by, text=clean(self.folder.shorten(one.text))) for one in texts]

    def add_user(self, text: str) -> None:
        self.steps.append(Text("user", text))
        self.turn, self._turn_start = self.turn + 1, len(self.steps)

    def add_text(self, text: str) -> None:
        """Text after a tool call starts a message. Other text continues one, such as a reply cut at the limit."""
        if self.steps and isinstance(last := self.steps[-1], Text) and last.may_go_on:
            last.text += text
        else:
            self.add_message(text).may_go_on = True

    def add_message(self, text: str) -> Text:
        self.steps.append(message := Text("assistant", text))
        return message

    def add_thinking(self, text: str) -> None:
        if text.strip():
            self.thinking.append(_clip(text))

    def add_call(self, call_id: str, name: str, given: dict[str, Any], *, by_subagent: bool = False) -> None:
        self.calls[call_id] = Call(name, given, by_subagent=by_subagent)
        self.steps.append(self.calls[call_id])

    def add_result(self, call_id: str, result: str, failed: bool) -> None:
        if (call := self.calls.get(call_id)) is None:
            return
        call.result, call.failed = result, failed
        if not self.skill_read and self.turn == 1 and not call.by_subagent and self._shows_main(call):
            # Text from before the read is dropped, since the agent wrote it without having seen the skill.
            self.skill_read = True
            self.steps = [step for step in self.steps if isinstance(step, Call)]

    def fill(self, answer: Answer, clean: Callable[[str], str]) -> Answer:
        """The answer with what was said and done. If it has a fault, the reply is only `partial`."""
        thinking = tuple(clean(self.folder.shorten(text)) for text in self.thinking)
        update = {"thinking": thinking, "withheld": tuple(self.withheld)}
        return answer.model_copy(update=update).with_steps(self._list_steps(clean))

    def _list_steps(self, clean: Callable[[str], str]) -> Iterator[Step]:
        """The steps as evidence: without the ordered read, the skill's words or this trial's paths."""

        def tidy(value: Any) -> Any:
            if isinstance(value, dict):
                return {clean(key): tidy(item) for key, item in value.items()}
            if isinstance(value, list):
                return [tidy(item) for item in value]
            return clean(self.folder.shorten(value)) if isinstance(value, str) else value

        for step in self.steps:
            if isinstance(step, Text):
                if step.is_said:
                    yield Said(by=step.by, text=clean(step.text))
            elif not self._only_reads_main(step):
                yield ToolCall(
                    name=step.name,
                    input=tidy(step.input),
                    result=_clip(tidy(self._without_skill_text(step))),
                    failed=step.failed or step.result is None,
                    by_subagent=step.by_subagent,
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
        if call.name in ("Read", "Grep") and self._path_of(call).is_relative_to(self.folder.skill_tree):
            return SKILL_TEXT
        command = str(call.input.get("command", ""))
        for path, text in self.skill.texts.items():
            if Path(path).name in command and text.strip():
                result = result.replace(text.strip(), SKILL_TEXT)
        return result


def _clip(text: str) -> str:
    extra = len(text) - MAX_RESULT_CHARS
    return text if extra <= 0 else f"{text[:MAX_RESULT_CHARS]}\n[{extra} more characters]"
