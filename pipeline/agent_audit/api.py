"""The orchestrator, and the Python API."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from agent_audit.audit.context import Services
from agent_audit.audit.estimate import Estimate, estimate_audit, hold_to_budget, require_price
from agent_audit.audit.load import LoadedSkill, check_frozen, list_private, load_skill, select_cases
from agent_audit.audit.run import audit_skill
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.formats.source import Source
from agent_audit.models.budget import Budget
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.options import DEFAULT_BUDGET_USD, Options
from agent_audit.records.progress import Named, Progress, Silent
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.store.paths import name_folder
from agent_audit.targets.select import Backends, choose_backends
from agent_audit.trials.images import read_image

# A batch is only worth its wait if it holds many requests.
_BATCH_CONCURRENCY = 5000
# Each skill in hand holds a few open files.
_MOST_SKILLS_AT_ONCE = 190


def run(path: str | os.PathLike[str], options: Options | None = None) -> Summary:
    """Audit one skill or agent file, as `agent-audit run` does. Bad input raises `AuditError`."""
    return anyio.run(run_async, path, options)


async def run_async(path: str | os.PathLike[str], options: Options | None = None) -> Summary:
    """`run`, for code that is already in an event loop."""
    options = options or Options()
    if is_comparison(Path(path), options):
        from agent_audit.commands.compare.setup import open_comparison

        async with open_comparison(Path(path), options, Silent(), os.environ) as contest:
            return await contest.hold()
    loaded = prepare(Path(path), options)
    async with open_services(options, [loaded], Silent(), os.environ) as services:
        (outcome,) = await audit_all(services, [loaded])
    if isinstance(outcome, AuditError):
        raise outcome
    return outcome.summary


def is_comparison(path: Path, options: Options) -> bool:
    """True when targets are to be compared: several were given, or PATH is a task file."""
    if path.suffix.lower() != ".json":
        return options.targets is not None
    from agent_audit.formats.afb.task import is_task_file

    return options.targets is not None or is_task_file(path)


def prepare(path: Path, options: Options, *, apart: bool = False, tests: Source | None = None) -> LoadedSkill:
    """Check all that is free to check. With `apart`, the skill gets its own folder inside --run-dir."""
    if apart and options.run_dir is not None:
        options = replace(options, run_dir=Path(options.run_dir) / name_folder(path.absolute(), Path.cwd()))
    loaded = load_skill(path, options, tests)
    cases = select_cases(loaded.cases, options.cases)
    if options.frozen:
        check_frozen(loaded, cases)
    if options.image is not None:
        read_image(Path(options.image))
    return loaded


def estimate_all(services: Services, skills: Sequence[LoadedSkill]) -> Estimate:
    total = Estimate()
    for loaded in skills:
        estimate_audit(total, loaded, services.options, services.backends)
    return total


async def audit_all(services: Services, skills: Sequence[LoadedSkill]) -> list[Run | AuditError]:
    """Audit several skills under one limit and one budget. One that cannot be audited does not stop the rest."""

    async def audit_one(loaded: LoadedSkill) -> Run | AuditError:
        progress = Named(loaded.skill.name, services.progress) if len(skills) > 1 else services.progress
        try:
            return await audit_skill(replace(services, progress=progress), loaded)
        except AuditError as error:
            return error

    hold_to_budget(services, lambda: estimate_all(services, skills))
    at_once = 1 if services.backends.target.profile.serial else services.scheduler.concurrency
    return await map_ordered(audit_one, skills, min(at_once, _MOST_SKILLS_AT_ONCE))


@asynccontextmanager
async def open_services(
    options: Options,
    skills: Sequence[LoadedSkill],
    progress: Progress,
    environ: Mapping[str, str],
    backends: Backends | None = None,
) -> AsyncIterator[Services]:
    backends = backends or choose_backends(options, environ, list_private(skills))
    if options.budget_usd is not None:
        for backend in (backends.target, backends.writer, backends.judge):
            require_price(backend.profile, "--price INPUT OUTPUT")
    budget = Budget(DEFAULT_BUDGET_USD if options.budget_usd is None else options.budget_usd)
    scheduler = Scheduler(_BATCH_CONCURRENCY if options.batch else options.concurrency, budget)
    try:
        yield Services(options, backends, scheduler, progress)
    finally:
        with anyio.CancelScope(shield=True):
            await backends.close()
