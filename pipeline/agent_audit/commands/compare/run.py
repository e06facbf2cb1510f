"""Run one suite or task on several targets, and end in a choice.

Each target has an ordinary audit of its own, under `targets/ID/` beside the runs, so that its history, cache
and `--resume` work as always. The comparison is saved as the next run.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent_audit.audit.estimate import Estimate, estimate_audits, hold_to_budget
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import foresee_audit
from agent_audit.audit.resume import read_spent_usd
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.commands.compare.save import list_entries, save_comparison
from agent_audit.concurrency import map_ordered
from agent_audit.formats.afb.task import Task
from agent_audit.models.scheduler import Meter
from agent_audit.records.call import Target
from agent_audit.records.comparison import SavedComparison
from agent_audit.records.last_results import RunSettings
from agent_audit.records.options import Options
from agent_audit.records.progress import Named, Progress
from agent_audit.records.record import digest
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.records.trial import Usage
from agent_audit.report.afb import write_taskfit_report
from agent_audit.store.runs import open_run


@dataclass(frozen=True)
class Contender:
    id: str
    target: Target
    timeout_s: float | None = None


@dataclass(frozen=True)
class _AskedOnce:
    """Every target's audit has the same questions, such as whether to install the suite's packages."""

    whole: Progress
    answers: dict[str, bool] = field(default_factory=dict)

    def say(self, text: str) -> None:
        self.whole.say(text)

    def show(self, activity: str, done: int = 0, total: int = 0) -> None:
        self.whole.show(activity, done, total)

    def confirm(self, question: str) -> bool:
        if question not in self.answers:
            self.answers[question] = self.whole.confirm(question)
        return self.answers[question]


def lacks_tests(loaded: LoadedSkill) -> bool:
    return not loaded.cases or any(not (c.real_assertions or loaded.is_scored(c)) for c in loaded.cases)


@dataclass(frozen=True)
class ComparisonSetup:
    services: Services
    loaded: LoadedSkill
    contenders: Sequence[Contender]
    task: Task | None

    def estimate(self) -> Estimate:
        loaded = self.loaded
        total = estimate_audits(self._ungraded, [loaded] if lacks_tests(loaded) else [])
        for contender in self.contenders:
            own = replace(self.services, backends=replace(self.services.backends, target=contender.target))
            options = replace(self._options_for(contender), frozen=False)
            plan = foresee_audit(loaded, options, own.choose_writer(loaded, Meter()))
            total.add_plan(plan, loaded.skill, own.backends, writes=False)
        return total

    async def run(self) -> Summary:
        services, loaded, task = self.services, self.loaded, self.task
        # A task file sets a spending ceiling for each target, and its format says to refuse trials beyond that.
        if task is None:
            hold_to_budget(services, self.estimate)
        started_at, preparations = datetime.now(UTC), []
        if lacks_tests(loaded) or services.options.extend:
            # Written on --model's replies, so that no target is graded on the trials that chose its assertions.
            preparations.append(await audit_skill(self._ungraded, loaded))
            loaded = loaded.reread()
            if not loaded.cases:
                return preparations[0].summary
        ceiling_usd, progress = task.budget_usd if task else None, _AskedOnce(services.progress)

        async def enter(contender: Contender) -> tuple[str, Run]:
            paths = replace(
                loaded.paths, runs=loaded.paths.runs / "targets" / _folder_name(contender.id), run=None
            )
            own = Services(
                self._options_for(contender),
                replace(services.backends, target=contender.target),
                services.scheduler.within(ceiling_usd, read_spent_usd(paths, services.options)),
                Named(contender.id, progress),
            )
            return contender.id, await audit_skill(own, replace(loaded, paths=paths))

        plan = RunSettings(
            skill_digest=loaded.skill.digest, model="targets", runner="several", mode=services.options.mode
        )
        with open_run(loaded.paths, plan, resume=services.options.resume) as folder:
            runs = dict(await map_ordered(enter, self.contenders))
            saved = SavedComparison(
                title=task.title if task else loaded.skill.name,
                started_at=started_at,
                runs={name: _relate(run, loaded) for name, run in runs.items()},
                budget_usd=ceiling_usd,
                max_latency_ms=task.max_latency_ms if task else None,
            )
            ended_at = datetime.now(UTC)
            if task is not None:
                write_taskfit_report(task, list_entries(saved, runs), started_at, ended_at, folder.path)
            spending = _add_up([*preparations, *runs.values()], (ended_at - started_at).total_seconds())
            return save_comparison(folder.path, saved, runs, spending)

    @property
    def _ungraded(self) -> Services:
        return replace(self.services, options=replace(self.services.options, grade=False))

    def _options_for(self, contender: Contender) -> Options:
        """A target that never sees the skill gets no baseline and no mutants, as they would show nothing."""
        options, blind = self.services.options, not contender.target.profile.sees_skill
        return replace(
            options,
            frozen=True,
            extend=False,
            edits="list",
            baseline=options.baseline and not blind,
            mutants="none" if blind else options.mutants,
            repeat=options.repeat or (self.task.repetitions if self.task else None),
            timeout_s=options.timeout_s or contender.timeout_s,
        )


def _folder_name(target_id: str) -> str:
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", target_id):
        return target_id
    return f"{re.sub(r'[^a-z0-9]+', '-', target_id.lower())[:40]}-{digest(target_id)[:8]}"


def _relate(run: Run, loaded: LoadedSkill) -> str:
    return f"../{Path(run.summary.run_dir).relative_to(loaded.paths.runs).as_posix()}"


def _add_up(runs: Sequence[Run], duration_s: float) -> dict[str, Any]:
    usage = sum((run.summary.usage for run in runs), Usage())
    calls = sum((Counter(run.summary.calls) for run in runs), Counter[str]())
    return {"usage": usage, "cost_usd": usage.cost_usd, "calls": dict(calls), "duration_s": duration_s}
