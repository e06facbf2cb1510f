"""A model plays a case's user. It sees its brief and what was said: never the skill, the assertions or the arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import StrictBool

from agent_audit.models.structured import Question, StructuredModel, sized
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import keep_ends
from agent_audit.records.call import CallError, Job
from agent_audit.records.record import Record
from agent_audit.records.trial import Said
from agent_audit.text.phrases import find_quote, shorten

_MESSAGE_CHARS = 12_000
_SMALL_MESSAGE_CHARS = 1000


class _Move(Record):
    waits_for: str = sized(200, default="")
    answers: tuple[Annotated[str, sized(1500)], ...] = sized(4)
    leave: StrictBool


class _Review(Record):
    reason: str = sized(300, default="")
    mistake: Literal["none", "left_early", "strayed"]
    quote: str = sized(300, default="")


@dataclass(frozen=True)
class SimulatedUser:
    """A `Player`. Its part is checked when it ends, since a user who leaves early or strays would fail the skill."""

    model: StructuredModel
    job: Job

    async def answer(self, said: Sequence[Said], questions: int, *, may_go_on: bool) -> Sequence[str]:
        most = _SMALL_MESSAGE_CHARS if self.model.profile.small else _MESSAGE_CHARS
        opening = Said(by="user", text=self.job.case.prompt)
        shown = [Said(by=one.by, text=keep_ends(one.text, most)) for one in (opening, *said)]
        objection = None
        for _ in range(2):
            move = await self._move(shown, questions, objection)
            answers = [text.strip() for text in move.answers if text.strip()]
            if questions and len(answers) != questions:
                mistake = "gave no answer to each of the assistant's questions"
                objection = f"Give exactly {questions} in `answers`."
                continue
            leaves = not questions and (move.leave or not answers)
            if leaves or not may_go_on:
                wanted = await self._review(shown, left=leaves)
                if leaves and wanted is None:
                    return ()
            if answers:
                return answers if questions else ["\n".join(answers)]
            mistake = f"left before the job was done: {wanted}"
            objection = f"You cannot leave yet. {wanted}"
        raise CallError("user", mistake)

    async def _move(self, said: Sequence[Said], questions: int, objection: str | None) -> _Move:
        facts = {"job": self.job, "said": said, "questions": questions, "objection": objection}
        system = render("user_system", user=self.job.case.user)
        return await self.model.ask(Question("user", system, facts, _Move))

    async def _review(self, said: Sequence[Said], *, left: bool) -> str | None:
        """Why it was too early to leave, if it was. Raises `CallError` if the user did not keep to its brief."""
        case = self.job.case
        played = [one for one in said if one.by == "user"][1 + len(case.turns) :]
        if self.model.profile.small:
            # A small model cannot review a conversation, so code only checks that the first question was answered.
            return "The assistant has asked a question." if not played and "?" in said[-1].text else None
        facts = {"job": self.job, "user": case.user, "said": said, "played": played, "left": left}
        review = await self.model.ask(Question("user_review", render("user_review_system"), facts, _Review))
        reason = shorten(review.reason, 300)
        if review.mistake == "strayed" and any(
            review.quote.strip() == one.text or find_quote(one.text, review.quote) for one in played
        ):
            raise CallError("user", f"did not keep to its brief: {reason}")
        return reason or "The assistant is waiting." if review.mistake == "left_early" else None
