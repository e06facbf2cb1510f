"""The user's side of one trial: the case's follow-up messages, and then its simulated user."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.records.call import CallError, Job
from agent_audit.records.trial import Answer, Fault, Said


@dataclass
class Dialogue:
    """`fault` is the simulated user's, and `unfinished` says that it had more to say than its turns allowed."""

    job: Job
    fault: Fault | None = None
    unfinished: bool = False

    @property
    def is_cut_off(self) -> bool:
        return self.unfinished or self.fault is not None

    async def answer(self, said: Sequence[Said], questions: int = 0) -> Sequence[str]:
        """The next message, or an answer to each of a form's `questions`. Empty if the user says no more."""
        case, turn = self.job.case, 1 + sum(one.by == "user" for one in said)
        if turn <= len(case.turns):
            return [case.turns[turn - 1]] * (questions or 1)
        if self.job.player is None or self.is_cut_off:
            return ()
        may_go_on = turn < case.most_turns
        try:
            answers = await self.job.player.answer(said, questions, may_go_on=may_go_on)
        except CallError as error:
            self.fault = _blame_the_user(error.fault)
            return ()
        self.unfinished = bool(answers) and not may_go_on
        return answers if may_go_on else ()

    def conclude(self, answer: Answer) -> Answer:
        """The answer, with how the user's side ended. Call it before the steps are put in."""
        return answer.model_copy(update={"fault": self.fault or answer.fault, "unfinished": self.unfinished})


def _blame_the_user(fault: Fault) -> Fault:
    if fault.kind == "budget":
        return fault
    if fault.kind != "user":
        # A reply that is `truncated` would be taken for the target's.
        kind = "unreadable" if fault.kind == "truncated" else fault.kind
        return Fault(kind=kind, message=f"the simulated user failed: {fault.message}")
    remedy = 'Run again, make the case\'s "user" clearer, or name another --writer.'
    return Fault(kind="user", message=f"the simulated user {fault.message.rstrip('.')}. {remedy}")
