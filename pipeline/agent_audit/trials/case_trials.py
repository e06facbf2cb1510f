"""One case's trials, run on demand and remembered."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

import anyio

from agent_audit.audit.context import Session
from agent_audit.concurrency import map_ordered
from agent_audit.grading.judge import JudgeInput, grade_trial
from agent_audit.prompts.transcript import user_side
from agent_audit.records.call import Job
from agent_audit.records.result import Grade
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Trial

GLIMPSE_TOKENS = 128


def wants_only_a_glimpse(session: Session, case: Case) -> bool:
    """True where the baseline can only help to choose assertions, and a whole one would take most of the run."""
    generated = bool(case.selected_on) or not case.real_assertions
    return generated and session.target.serial and session.options.trials_per_arm == 1


class Arms:
    """With `closed`, only the `known` trials exist and none is run."""

    def __init__(
        self, session: Session, job: Job, known: Sequence[Trial] = (), *, closed: bool = False
    ) -> None:
        self._session = session
        self._job = job
        self._closed = closed
        self._trials = {(trial.arm, trial.repeat): trial for trial in known}
        self._growing: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._glimpse = wants_only_a_glimpse(session, job.case)
        scored_only = session.loaded.is_scored(job.case) and not job.case.real_assertions
        pointless = job.case.protocol or scored_only or (self._glimpse and job.case.real_assertions)
        self.names = ("skill", "baseline") if session.options.baseline and not pointless else ("skill",)

    @cached_property
    def scene(self) -> JudgeInput:
        return JudgeInput(user_side(self._job.case, self._job.inputs), self._job.images)

    @property
    def trials(self) -> tuple[Trial, ...]:
        order = sorted(self._trials, key=lambda key: (key[0] != "skill", key[0] != "baseline", key))
        return tuple(self._trials[key] for key in order)

    def of(self, arm: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.arm == arm]

    def answered(self, arm: str) -> list[Trial]:
        return [trial for trial in self.of(arm) if trial.answer.output is not None]

    async def add(self, arm: str, count: int = 1, mutant: Skill | None = None) -> list[Trial]:
        """Run `count` more trials at once."""
        job = replace(self._job, skill=mutant or self._job.skill)
        if arm == "baseline":
            job = replace(job, skill=None, output_tokens=GLIMPSE_TOKENS if self._glimpse else None)
        first = len(self.of(arm))

        async def run(repeat: int) -> Trial:
            trial = await self._session.trials.run(replace(job, repeat=repeat), arm)
            self._trials[arm, repeat] = trial
            return trial

        return [] if self._closed or count <= 0 else await map_ordered(run, range(first, first + count))

    async def take(
        self, arm: str, count: int, spent: Collection[str], mutant: Skill | None = None
    ) -> list[Trial]:
        """The first `count` trials that are not `spent` on choosing assertions, running any that are lacking."""
        async with self._growing[arm]:
            await self.add(arm, count - sum(trial.id not in spent for trial in self.of(arm)), mutant)
        return [trial for trial in self.of(arm) if trial.id not in spent][:count]

    async def grade_each(
        self,
        trials: Sequence[Trial],
        assertions: Sequence[Assertion],
        judged: Callable[[Trial], bool] = lambda _: True,
    ) -> list[list[Grade | None]]:
        """For each trial, a grade per assertion. Where `judged` says no, only code grades."""
        needs_judge = any(assertion.check is None for assertion in assertions)

        async def grade(trial: Trial) -> list[Grade | None]:
            judge = self._session.judge if judged(trial) else None
            return await grade_trial(trial, assertions, self.scene, judge)

        return await map_ordered(grade, trials) if needs_judge else [await grade(trial) for trial in trials]
