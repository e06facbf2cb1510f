"""Run one suite or task on several targets, and end in a choice.

Each target has an ordinary audit of its own, under `targets/ID/` beside the runs, so that its history, cache
and `--resume` work as always. The comparison is saved as the next run.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.commands.compare.measure import compare
from agent_audit.concurrency import map_ordered
from agent_audit.exit_codes import FAILED, INCOMPLETE, PASSED, verdict_of
from agent_audit.formats.afb.task import Task, read_task
from agent_audit.formats.source import Source
from agent_audit.records.call import Target
from agent_audit.records.comparison import Comparison, Entry
from agent_audit.records.last_results import RunSettings
from agent_audit.records.options import Options
from agent_audit.records.progress import Named
from agent_audit.records.record import digest
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.records.suite import Suite
from agent_audit.records.summary import Summary
from agent_audit.records.trial import Usage
from agent_audit.report.afb import write_taskfit_report
from agent_audit.report.comparison_page import write_comparison_page
from agent_audit.store.paths import find_paths
from agent_audit.store.runs import finish_run, open_run

_SHARED_LABELS = ("mock", "small-model", "provisional")


@dataclass(frozen=True)
class Contender:
    id: str
    target: Target
    timeout_s: float | None = None


def load_task(path: Path, options: Options) -> tuple[LoadedSkill, Task]:
    """A task has no prompt of its own to audit, so it stands as an agent with an empty one."""
    task, file = read_task(path), path.absolute()
    skill = Skill("agent", file, task.id, "", (SkillFile(file.name, b"", ""),))
    source = Source(file.name, task.cases, ())
    return LoadedSkill(
        skill, find_paths(skill, options), Suite(), (source,), None, (), foreign=True, linted=False
    ), task


def lacks_tests(loaded: LoadedSkill) -> bool:
    return not loaded.cases or any(not (c.real_assertions or loaded.is_scored(c)) for c in loaded.cases)


def options_for(contender: Contender, options: Options, task: Task | None) -> Options:
    """A command never sees the skill, so taking it away or altering it would show nothing."""
    blind = not contender.target.profile.sees_skill
    return replace(
        options,
        frozen=True,
        extend=False,
        baseline=options.baseline and not blind,
        mutants="none" if blind else options.mutants,
        repeat=options.repeat or (task.repetitions if task else None),
        timeout_s=options.timeout_s or contender.timeout_s,
    )


async def compare_targets(
    services: Services, loaded: LoadedSkill, contenders: Sequence[Contender], task: Task | None
) -> Summary:
    started_at, preparations = datetime.now(UTC), []
    if lacks_tests(loaded) or services.options.extend:
        # Written on --model's replies, so that no target is graded on the trials that chose its assertions.
        preparations.append(
            await audit_skill(replace(services, options=replace(services.options, grade=False)), loaded)
        )
        loaded = loaded.reread()
        if not loaded.cases:
            return preparations[0].summary

    async def enter(contender: Contender) -> Run:
        own = Services(
            options_for(contender, services.options, task),
            replace(services.backends, target=contender.target),
            services.scheduler.within(task.budget_usd if task else None),
            Named(contender.id, services.progress),
        )
        paths = replace(
            loaded.paths, runs=loaded.paths.runs / "targets" / _folder_name(contender.id), run=None
        )
        return await audit_skill(own, replace(loaded, paths=paths))

    plan = RunSettings(
        skill_digest=loaded.skill.digest, model="targets", runner="several", mode=services.options.mode
    )
    with open_run(loaded.paths, plan, resume=services.options.resume) as folder:
        runs = dict(zip((one.id for one in contenders), await map_ordered(enter, contenders), strict=True))
        ceiling_usd = task.budget_usd if task else None
        entries = [Entry(name, run.target, run.cases, ceiling_usd) for name, run in runs.items()]
        comparison = compare(entries, max_latency_ms=task.max_latency_ms if task else None)
        leader = runs[comparison.choice or comparison.targets[0].target_id]
        summary = _summarise(leader, [*preparations, *runs.values()], comparison).model_copy(
            update={
                "run_dir": str(folder.path),
                "duration_s": (datetime.now(UTC) - started_at).total_seconds(),
            }
        )
        if task is not None:
            write_taskfit_report(task, entries, started_at, datetime.now(UTC), folder.path)
        write_comparison_page(
            task.title if task else summary.skill, comparison, _link(runs, loaded), folder.path
        )
        finish_run(folder.path, leader.cases, summary)
        return summary


def _folder_name(target_id: str) -> str:
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", target_id)
    return (
        target_id
        if plain
        else f"{re.sub(r'[^a-z0-9]+', '-', target_id.lower())[:40]}-{digest(target_id)[:8]}"
    )


def _link(runs: Mapping[str, Run], loaded: LoadedSkill) -> dict[str, str]:
    folders = {name: Path(run.summary.run_dir).relative_to(loaded.paths.runs) for name, run in runs.items()}
    return {name: f"../{folder.as_posix()}/report.html" for name, folder in folders.items()}


def _summarise(leader: Run, runs: Sequence[Run], comparison: Comparison) -> Summary:
    """The cases and claims are the leading target's; the calls and the cost are everyone's."""
    usage = sum((run.summary.usage for run in runs), Usage())
    eligible = sum(target.eligible for target in comparison.targets)
    code = PASSED if eligible else FAILED if any(run.summary.cases.failed for run in runs) else INCOMPLETE
    labels = [label for run in runs for label in run.summary.labels if label in _SHARED_LABELS]
    return leader.summary.model_copy(
        update={
            "verdict": verdict_of(code),
            "exit_code": code,
            "headline": f"{eligible} of {len(comparison.targets)} targets eligible",
            "labels": tuple(
                dict.fromkeys(labels + ["incomplete"] * any(run.summary.cases.errored for run in runs))
            ),
            "usage": usage,
            "cost_usd": usage.cost_usd,
            "calls": dict(sum((Counter(run.summary.calls) for run in runs), Counter[str]())),
            "targets": comparison.targets,
            "choice": comparison.choice,
            "choice_reason": comparison.reason,
            "conditions": comparison.conditions,
        }
    )
