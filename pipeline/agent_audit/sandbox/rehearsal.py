"""Make a case's folder with no agent in it, to try its set-up and its checks at no cost."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from agent_audit.records.call import Job
from agent_audit.records.trial import Answer
from agent_audit.sandbox.bubblewrap import Sandbox, plan_sandbox
from agent_audit.sandbox.command_check import run_command_check
from agent_audit.sandbox.end_state import collect_workspace
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import SetupError, prepare_workspace
from agent_audit.sandbox.written import Snapshot

SETUP_TIMEOUT_S = 60


async def try_setup(job: Job) -> str | None:
    """Why the case's folder cannot be made, if it cannot."""
    try:
        async with _prepare(job):
            return None
    except SetupError as error:
        return str(error)


async def passes_untouched(command: str, job: Job) -> bool:
    """Whether a command check would pass an agent that did nothing at all."""
    with tempfile.TemporaryDirectory() as run:
        job = replace(job, provisions=replace(job.provisions, run_folder=Path(run)))
        try:
            async with _prepare(job) as (folder, before, sandbox):
                answer = await collect_workspace(Answer(output=""), folder, before, job, sandbox)
        except SetupError:
            return False
        return (await run_command_check(command, answer, job.provisions)).passed is True


@asynccontextmanager
async def _prepare(job: Job) -> AsyncIterator[tuple[TrialFolder, Snapshot, Sandbox]]:
    """The skill is left out, since the set-up must work for the baseline too."""
    sandbox = plan_sandbox(os.environ, [*job.provisions.hidden, Path.home()], "SKILL_DIR")
    search_path = os.environ.get("PATH", os.defpath)
    with TrialFolder() as folder:
        try:
            with anyio.fail_after(SETUP_TIMEOUT_S):
                before = await prepare_workspace(folder, replace(job, skill=None), sandbox, search_path)
        except TimeoutError as error:
            raise SetupError(f"the case's set-up script ran for more than {SETUP_TIMEOUT_S} s") from error
        except SetupError as error:
            raise SetupError(folder.shorten(str(error))) from error
        yield folder, before, sandbox
