"""Fill a trial's folder with what its case declares."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import anyio
import anyio.to_thread

from agent_audit.records.call import Job
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Repository
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.packages import locate_packages
from agent_audit.sandbox.stand_ins.commands import serve_commands
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.written import Snapshot, take_snapshot
from agent_audit.text.phrases import shorten_start

_IDENTITY = "[user]\n\tname = Sam Example\n\temail = sam@example.com\n"


class SetupError(Exception):
    """The trial's folder could not be made as its case asks."""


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
    if job.skill is not None and (job.skill.kind == "skill" or len(job.skill.files) > 1):
        place_skill(job.skill, folder)
    (folder.home / ".gitconfig").write_text(_IDENTITY)
    if case.repository is not None:
        await _make_repository(folder, case.repository, search_path)
    for name, data in job.inputs.items():
        _write(folder.work, name, data)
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


def place_skill(skill: Skill, folder: TrialFolder) -> None:
    """The skill lies as deep in the trial's tree as it must, for each shared file to be where its pointer leads."""
    names = [file.path for file in skill.installed]
    if skill.plugin and any("PLUGIN_ROOT" in text for text in skill.texts.values()):
        names.append(skill.plugin)
    depth = max(PurePosixPath(name).parts.count("..") for name in names)
    folder.skill = folder.skill_tree.joinpath(*skill.root.parts[len(skill.root.parts) - depth :])
    plugin = Path(os.path.normpath(folder.skill / (skill.plugin or "/")))
    folder.plugin = plugin if plugin.is_relative_to(folder.skill_tree) else None
    write_skill(skill, folder.skill, folder.skill_tree)


def write_skill(skill: Skill, target: Path, top: Path | None = None) -> None:
    """Copy from memory, never from disk: a mutant has no folder, and the real one holds the suite.

    A shared file is written only if its place is under `top`.
    """
    top = top or target
    for file in skill.installed:
        # The main file may be UTF-16 on disk, which the agent's tools cannot read.
        data = file.text.encode() if file is skill.main and file.text is not None else file.data
        if (path := Path(os.path.normpath(target / file.path))).is_relative_to(top):
            _write(top, path.relative_to(top).as_posix(), data, executable=file.executable)


def _write(root: Path, name: str, data: bytes, *, executable: bool = False) -> None:
    inner = PurePosixPath(name)
    if inner.is_absolute() or ".." in inner.parts:
        raise SetupError(f"{name} is outside the trial's folder. Give it a relative path.")
    try:
        (root / inner).parent.mkdir(parents=True, exist_ok=True)
        (root / inner).write_bytes(data)
        (root / inner).chmod(0o755 if executable else 0o644)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise SetupError(f"{name} cannot be written: {cause}. Give it another name.") from error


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
            _write(folder.work, name, text.encode(errors="replace"))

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
    _write(folder.scratch, ".setup", script.encode(errors="replace"))
    code, output = await sandbox.run(folder, ["/bin/bash", "-e", "/tmp/.setup"], tail_bytes=600)
    with suppress(OSError):
        (folder.scratch / ".setup").unlink()
    if limit := folder.read_broken_limit():
        raise SetupError(f"the case's set-up script used more than {limit}")
    if code:
        raise SetupError(f"the case's set-up script exited with {code}: {shorten_start(output, 240)}")
