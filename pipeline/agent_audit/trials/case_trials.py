"""One case's trials, run on demand and remembered."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import anyio

from agent_audit.concurrency import map_ordered
from agent_audit.records.call import Job
from agent_audit.records.result import BASELINE, SKILL
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Trial
from agent_audit.trials.runner import TrialRunner


@dataclass(frozen=True)
class Arm:
    """A version of the skill, or with none the baseline. `label` is saved with each of its trials.

    A `cached` arm is not what is being audited, so earlier trials of it will do.
    """

    label: str
    skill: Skill | None
    output_tokens: int | None = None
    cached: bool = False


class CaseTrials:
    """With no `runner`, only the `known` trials exist."""

    def __init__(self, job: Job, runner: TrialRunner | None, known: Sequence[Trial] = ()) -> None:
        self.job = job
        self._runner = runner
        self._trials = {(trial.arm, trial.repeat): trial for trial in known}
        self._growing: dict[str, anyio.Lock] = defaultdict(anyio.Lock)

    @property
    def all(self) -> tuple[Trial, ...]:
        order = sorted(self._trials, key=lambda key: (key[0] != SKILL, key[0] != BASELINE, key))
        return tuple(self._trials[key] for key in order)

    def of(self, label: str) -> list[Trial]:
        return [trial for trial in self.all if trial.arm == label]

    def answered(self, label: str) -> list[Trial]:
        return [trial for trial in self.of(label) if trial.answer.output is not None]

    async def add(self, arm: Arm, count: int = 1) -> list[Trial]:
        """Run `count` more trials at once."""
        if (runner := self._runner) is None or count <= 0:
            return []
        job = replace(self.job, skill=arm.skill, output_tokens=arm.output_tokens)
        first = len(self.of(arm.label))

        async def run(repeat: int) -> Trial:
            trial = self._trials[arm.label, repeat] = await runner.run(
                replace(job, repeat=repeat), arm.label, cached=arm.cached
            )
            return trial

        return await map_ordered(run, range(first, first + count))

    async def take(self, arm: Arm, count: int, spent: Collection[str]) -> list[Trial]:
        """The first `count` trials whose ids are not in `spent`. If there are too few, more are run."""
        async with self._growing[arm.label]:
            await self.add(arm, count - sum(trial.id not in spent for trial in self.of(arm.label)))
        return [trial for trial in self.of(arm.label) if trial.id not in spent][:count]
