"""One case's trials, run on demand and remembered."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from agent_audit.concurrency import map_ordered
from agent_audit.records.call import Job
from agent_audit.records.result import Grade
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion
from agent_audit.records.trial import Trial
from agent_audit.stages.grades import Scene, grade_trial
from agent_audit.transcript import user_side
from agent_audit.workflows.session import Session


class Arms:
    def __init__(self, session: Session, job: Job, known: Sequence[Trial] = ()) -> None:
        self._session = session
        self._job = job
        self._trials = {(trial.arm, trial.repeat): trial for trial in known}
        self.names = (
            ("skill", "baseline") if session.options.baseline and not job.case.protocol else ("skill",)
        )

    @cached_property
    def scene(self) -> Scene:
        return Scene(user_side(self._job.case, self._job.inputs), self._job.images)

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
        skill = None if arm == "baseline" else mutant or self._job.skill
        first = len(self.of(arm))

        async def run(repeat: int) -> Trial:
            trial = await self._session.trials.run(replace(self._job, skill=skill, repeat=repeat), arm)
            self._trials[arm, repeat] = trial
            return trial

        return await map_ordered(run, range(first, first + count)) if count > 0 else []

    async def grade_each(
        self,
        trials: Sequence[Trial],
        assertions: Sequence[Assertion],
        judged: Callable[[Trial], bool] = lambda _: True,
    ) -> list[list[Grade | None]]:
        """For each trial, a grade per assertion. Where `judged` says no, only code grades."""
        needs_judge = any(assertion.check is None for assertion in assertions)

        async def grade(trial: Trial) -> list[Grade | None]:
            return await grade_trial(
                trial, assertions, self.scene, self._session.judge if judged(trial) else None
            )

        return await map_ordered(grade, trials) if needs_judge else [await grade(trial) for trial in trials]
