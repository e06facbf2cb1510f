"""Set up a comparison of targets: who takes part, who writes and judges, and what may be spent."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from agent_audit.audit.load import LoadedSkill, list_private, prepare, select_cases
from agent_audit.audit.services import open_services, require_price
from agent_audit.commands.compare.run import ComparisonSetup, Contender, lacks_tests
from agent_audit.errors import AuditError
from agent_audit.formats.afb.targets import read_targets
from agent_audit.formats.afb.task import Task, is_task_file, read_task
from agent_audit.formats.source import Source
from agent_audit.records.call import FREE, Job, Profile
from agent_audit.records.options import Options
from agent_audit.records.progress import Progress
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.records.suite import Case, Suite
from agent_audit.store.paths import find_paths
from agent_audit.targets.from_specs import build_target
from agent_audit.targets.select import Backends, choose_backends, choose_no_backends

_ANY_JOB = Job(Case(id=0), None, 1)


@asynccontextmanager
async def open_comparison(
    path: Path, options: Options, progress: Progress, environ: Mapping[str, str]
) -> AsyncIterator[ComparisonSetup]:
    if not options.grade:
        raise AuditError("Targets are compared by their grades. Drop --no-grade.")
    loaded, task = _load_task(path, options) if is_task_file(path) else (prepare(path, options), None)
    select_cases(loaded.cases, options.cases)
    hidden = list_private([loaded])
    backends = _choose_helpers(loaded, options, environ, hidden)
    contenders = [Contender(backends.target.profile.model, backends.target)]
    if options.targets is not None:
        specs = read_targets(Path(options.targets))
        contenders = [
            Contender(spec.id, build_target(spec, environ, hidden, options), spec.timeout_s) for spec in specs
        ]
    for contender in contenders:
        if (task or options.budget_usd is not None) and contender.target.bound_usd(_ANY_JOB) is None:
            remedy = (
                "input_usd_per_million and output_usd_per_million"
                if options.targets
                else "--price INPUT OUTPUT"
            )
            require_price(contender.target.profile, remedy)
    async with open_services(options, [loaded], progress, environ, backends) as services:
        if task is not None and options.budget_usd is None:
            services.scheduler.budget.ceiling_usd = None
        try:
            yield ComparisonSetup(services, loaded, contenders, task)
        finally:
            with anyio.CancelScope(shield=True):
                for contender in contenders:
                    await contender.target.close()


def _load_task(path: Path, options: Options) -> tuple[LoadedSkill, Task]:
    """A task has no prompt of its own to audit, so it stands as an agent with an empty one."""
    task, file = read_task(path), path.absolute()
    skill = Skill("agent", file, task.id, "", (SkillFile(file.name, b"", ""),))
    source = Source(file.name, task.cases, ())
    return LoadedSkill(
        skill, find_paths(skill, options), Suite(), (source,), None, (), foreign=True, linted=False
    ), task


def _choose_helpers(
    loaded: LoadedSkill, options: Options, environ: Mapping[str, str], hidden: list[Path]
) -> Backends:
    """With a stored suite that code can grade, no model is needed beside the targets."""
    judged = any(one.judged for case in loaded.cases for one in case.real_assertions)
    if options.targets is None or options.extend or lacks_tests(loaded):
        return choose_backends(options, environ, hidden)
    if judged or loaded.rubric is not None:
        return choose_backends(replace(options, model=options.judge or options.model, runner="chat"), environ)
    return choose_no_backends(Profile(model="none", price=FREE))
