"""The orchestrator, and the Python API."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from agent_audit.budget import Budget
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.home import find_repository, name_home
from agent_audit.images import read_image
from agent_audit.records.options import DEFAULT_BUDGET_USD, Options
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.scheduler import Scheduler
from agent_audit.targets.choice import Backends, choose_backends
from agent_audit.workflows.conduct import conduct
from agent_audit.workflows.session import Engine, Progress, Silent
from agent_audit.workflows.subject import Subject, check_frozen, read_subject, select_cases


def run(path: str | os.PathLike[str], options: Options | None = None) -> Summary:
    """Audit one skill or agent file, as `agent-audit run` does. Bad input raises `AuditError`."""
    return anyio.run(run_async, path, options)


async def run_async(path: str | os.PathLike[str], options: Options | None = None) -> Summary:
    """`run`, for code that is already in an event loop."""
    options = options or Options()
    subject = prepare(Path(path), options)
    async with open_engine(options, [subject], Silent(), os.environ) as engine:
        return (await conduct(engine, subject)).summary


def prepare(path: Path, options: Options, *, apart: bool = False) -> Subject:
    """Check all that is free to check. With `apart`, the skill gets its own folder inside --run-dir."""
    if apart and options.run_dir is not None:
        options = replace(options, run_dir=Path(options.run_dir) / name_home(path.absolute(), Path.cwd()))
    subject = read_subject(path, options)
    cases = select_cases(subject.cases, options.cases)
    if options.frozen:
        check_frozen(subject, cases)
    if options.image is not None:
        read_image(Path(options.image))
    return subject


async def audit_all(engine: Engine, subjects: Sequence[Subject]) -> list[Run | AuditError]:
    """Audit several skills under one limit and one budget. One that cannot be audited does not stop the rest."""

    async def audit_one(subject: Subject) -> Run | AuditError:
        try:
            return await conduct(engine, subject)
        except AuditError as error:
            return error

    at_once = 1 if engine.backends.target.profile.serial else engine.options.concurrency
    return await map_ordered(audit_one, subjects, at_once)


@asynccontextmanager
async def open_engine(
    options: Options, subjects: Sequence[Subject], progress: Progress, environ: Mapping[str, str]
) -> AsyncIterator[Engine]:
    private = [
        path
        for subject in subjects
        for path in (
            subject.skill.root,
            subject.home.suite,
            subject.home.runs,
            find_repository(subject.skill.root),
        )
    ]
    backends = choose_backends(
        options, environ, [path for path in dict.fromkeys(private) if path is not None]
    )
    try:
        yield Engine(
            options, backends, Scheduler(options.concurrency, _set_budget(options, backends)), progress
        )
    finally:
        with anyio.CancelScope(shield=True):
            await backends.close()


def _set_budget(options: Options, backends: Backends) -> Budget:
    if options.budget_usd is None:
        return Budget(DEFAULT_BUDGET_USD)
    for backend in (backends.target, backends.writer, backends.judge):
        if backend.profile.price is None:
            raise AuditError(
                f"The price of {backend.profile.model} is not known, so --budget cannot hold. Give it in "
                "dollars per million tokens: --price INPUT OUTPUT."
            )
    return Budget(options.budget_usd)
