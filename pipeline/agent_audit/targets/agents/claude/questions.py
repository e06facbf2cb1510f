"""Put Claude Code's question tool to the trial's user."""

from collections.abc import Mapping, Sequence
from typing import Any

import anyio

from agent_audit.targets.agents.claude.permissions import DeniedError
from agent_audit.targets.agents.driver import AgentTask
from agent_audit.targets.agents.transcript import Transcript

QUESTION_TOOL = "AskUserQuestion"
_NOBODY = "The user cannot fill this in now. Ask in your reply, and end your turn."


class Questions:
    """An answer starts a turn, but only once the model has seen it: calls made beside the question came before."""

    def __init__(self, task: AgentTask, transcript: Transcript) -> None:
        self._task = task
        self._transcript = transcript
        self._one_at_a_time = anyio.Lock()
        self._stirred = anyio.Event()
        self._message_id: str | None = None
        self._unseen: list[str] = []
        # The calls that had nobody to answer them. That is the trial's doing, so they have not failed.
        self.unanswered: set[str | None] = set()

    def observe(self, message_id: str | None) -> None:
        """Call before each part of the model's messages is recorded."""
        if message_id != self._message_id:
            self._message_id = message_id
            self.record_answers()
        self._stirred.set()

    def record_answers(self) -> None:
        if self._unseen:
            self._transcript.add_user("\n".join(self._unseen))
            self._unseen = []

    async def ask(self, call_id: str | None, given: dict[str, Any]) -> dict[str, Any]:
        """The tool's input with the answers in it, or `DeniedError`."""
        asked: Sequence[Mapping[str, Any]] = given["questions"]
        async with self._one_at_a_time:
            # The request for an answer can overtake the message that holds the question and what led up to it.
            while call_id not in self._transcript.calls:
                self._stirred = anyio.Event()
                await self._stirred.wait()
            form = self._transcript.add_message("\n\n".join(_spell(n, one) for n, one in enumerate(asked, 1)))
            if not (answers := await self._task.answer(len(asked))):
                if not self._task.is_done():
                    self._transcript.steps.remove(form)
                self.unanswered.add(call_id)
                raise DeniedError(_NOBODY)
        by_question = {one["question"]: answer for one, answer in zip(asked, answers, strict=True)}
        is_one = len(set(answers)) == 1 and not self._unseen
        self._unseen += answers[:1] if is_one else [" ".join(pair) for pair in by_question.items()]
        return {**given, "answers": by_question}


def _spell(number: int, question: Mapping[str, Any]) -> str:
    """As the user reads it."""
    several = " (choose any number)" if question.get("multiSelect") else ""
    options = (
        ": ".join(filter(None, map(option.get, ("label", "description", "preview"))))
        for option in question.get("options", ())
    )
    return "\n- ".join([f"{number}. {question['question']}{several}", *options])
