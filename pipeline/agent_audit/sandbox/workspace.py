"""Fill a trial's folder with what its case declares."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import anyio
import anyio.to_thread

from agent_audit.records.call import Job
from agent_audit.records.suite import Repository
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.packages import locate_packages
from agent_audit.sandbox.skill_tree import place_skill
from agent_audit.sandbox.stand_ins.commands import serve_commands
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import SetupError as SetupError
from agent_audit.sandbox.trial_folder import TrialFolder, write_inside
from agent_audit.sandbox.written import Snapshot, take_snapshot
from agent_audit.text.phrases import shorten_start

_IDENTITY = "[user]\n\tname = Sam Example\n\temail = sam@example.com\n"


async def prepare_workspace(
    folder: TrialFolder, job: Job, sandbox: Sandbox | None, search_path: str
) -> Snapshot:
    """Returns the state of the work folder, for `collect_workspace`. Raises `SetupError`."""
    case = job.case
    if sandbox is None and (case.setup or case.commands):
        raise SetupError(
            "the case's set-up script and stand-in commands need a shell, and there is no sandbox"
        )
    if sandbox is not None:
        attach_packages(folder, job.provisions.packages)
    place_skill(job.skill, job.provisions.plugin, folder)
    (folder.home / ".gitconfig").write_text(_IDENTITY)
    if case.repository is not None:
        await _make_repository(folder, case.repository, search_path)
    for name, data in job.inputs.items():
        write_inside(folder.work, name, data)
    # The script runs last, since it can leave links that a later write of ours would follow.
    if case.setup and sandbox is not None:
        async with serve_commands(folder, sandbox, Responder(job.stand_ins)):
            await _run_setup(folder, case.setup, sandbox)
    return await anyio.to_thread.run_sync(take_snapshot, folder.work)


def attach_packages(folder: TrialFolder, packages: Sequence[str]) -> None:
    """Raises `SetupError` unless they have been installed."""
    if packages:
        folder.packages = locate_packages(packages)
        if not folder.packages.is_dir():
            raise SetupError("the suite's packages are not installed. Run `agent-audit run PATH --install`.")


async def _make_repository(folder: TrialFolder, repository: Repository, search_path: str) -> None:
    program = shutil.which("git", path=search_path)
    if program is None:
        raise SetupError("the case needs a repository, and git is not installed. Install git.")
    # This git runs outside the sandbox, so the case must not be able to give it hooks or settings.
    for name in (*repository.committed, *repository.staged, *repository.changed):
        if ".git" in PurePosixPath(name.casefold()).parts:
            raise SetupError(f"{name} is one of git's own files. Write it in the case's set-up script.")
    variables = {"HOME": str(folder.home), "PATH": search_path, "GIT_CONFIG_NOSYSTEM": "1"}

    async def git(*arguments: str) -> None:
        done = await anyio.run_process([program, *arguments], cwd=folder.work, env=variables, check=False)
        if done.returncode:
            raise SetupError(f"git could not make the repository: {done.stderr.decode(errors='replace')}")

    def write(texts: Mapping[str, str]) -> None:
        for name, text in texts.items():
            write_inside(folder.work, name, text.encode(errors="replace"))

    await git("-c", "init.defaultBranch=main", "init", "--quiet")
    with (folder.work / ".git" / "config").open("a") as config:
        config.write(_IDENTITY)
    write(repository.committed)
    await git("add", "--all", "--force")
    await git("-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "-m", "Initial commit")
    if repository.staged:
        write(repository.staged)
        await git("add", "--all", "--force")
    write(repository.changed)


async def _run_setup(folder: TrialFolder, script: str, sandbox: Sandbox) -> None:
    write_inside(folder.scratch, ".setup", script.encode(errors="replace"))
    code, output = await sandbox.run(folder, ["/bin/bash", "-e", "/tmp/.setup"], tail_bytes=600)
    with suppress(OSError):
        (folder.scratch / ".setup").unlink()
    if limit := folder.read_broken_limit():
        raise SetupError(f"the case's set-up script used more than {limit}")
    if code:
        raise SetupError(f"the case's set-up script exited with {code}: {shorten_start(output, 240)}")
