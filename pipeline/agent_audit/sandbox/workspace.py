"""Fill a trial's folder with what its case declares, and read back what the agent wrote."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import anyio
import anyio.to_thread

from agent_audit.records.call import Job
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Repository, StandIn
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.text.phrases import encodable

MAX_FILES = 500
MAX_FILE_BYTES = 2**20
MAX_TOTAL_BYTES = 8 * 2**20
_MAX_ENTRIES = 50_000
_IGNORED = (".git", "__pycache__")
_IDENTITY = "[user]\n\tname = Sam Example\n\temail = sam@example.com\n"

Snapshot = dict[str, tuple[int, ...]]


class SetupError(Exception):
    """The trial's folder could not be made as its case asks."""


async def prepare_workspace(
    folder: TrialFolder, job: Job, sandbox: Sandbox | None, search_path: str
) -> Snapshot:
    """Returns the state of the work folder, for `collect_files`. Raises `SetupError`."""
    case = job.case
    if sandbox is None and (case.setup or case.commands):
        raise SetupError(
            "the case's set-up script and stand-in commands need a shell, and there is no sandbox"
        )
    if job.skill is not None and job.skill.kind == "skill":
        write_skill(job.skill, folder.skill)
    (folder.home / ".gitconfig").write_text(_IDENTITY)
    if case.repository is not None:
        await _make_repository(folder, case.repository, search_path)
    for name, data in job.inputs.items():
        _write(folder.work, name, data)
    for name, answers in case.commands.items():
        _write(folder.commands, name, _script_stand_in(name, answers).encode(), executable=True)
    # The script runs last, since it can leave links that a later write of ours would follow.
    if case.setup and sandbox is not None:
        await _run_setup(folder, case.setup, sandbox)
    return await anyio.to_thread.run_sync(_take_snapshot, folder.work)


def write_skill(skill: Skill, target: Path) -> None:
    """Copy from memory, never from disk: a mutant has no folder, and the real one holds the suite."""
    for file in skill.files:
        # The main file may be UTF-16 on disk, which the agent's tools cannot read.
        data = file.text.encode() if file is skill.main and file.text is not None else file.data
        _write(target, file.path, data, executable=file.executable)


def _take_snapshot(work: Path) -> Snapshot:
    """What identifies the present state of each file."""
    return {
        name: (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino)
        for name, status in _walk(work)
    }


def collect_files(work: Path, before: Snapshot) -> tuple[dict[str, str | None], list[str]]:
    """The files written since `before`, and notes on what was not kept. No trial process may be running."""
    after = _take_snapshot(work)
    written = sorted((n for n in after if after[n] != before.get(n)), key=lambda n: (n.count("/"), n))
    files: dict[str, str | None] = {}
    unread = []
    room = MAX_TOTAL_BYTES
    for name in written[:MAX_FILES]:
        mode, size, *_ = after[name]
        shown = encodable(name)
        files[shown] = None
        if stat.S_ISREG(mode) and size <= min(room, MAX_FILE_BYTES):
            files[shown] = _read_text(work / name)
            room -= 0 if files[shown] is None else size
        else:
            unread.append(shown)
    remarks = {
        "Links and oversized files were listed but not read": unread,
        f"Only {MAX_FILES} written files were kept. Left out": written[MAX_FILES:],
        "Files were deleted": sorted(before.keys() - after.keys()),
    }
    return files, [f"{remark}: {_list_some(names)}." for remark, names in remarks.items() if names]


def _list_some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return encodable(", ".join(names[:5])) + rest


def _walk(work: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Breadth first, so that a vast dependency tree cannot crowd out the files beside it."""
    folders = [work]
    seen = 0
    for folder in folders:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (seen := seen + 1) > _MAX_ENTRIES:
                        return
                    if entry.name in _IGNORED:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry.path))
                    else:
                        yield Path(entry.path).relative_to(work).as_posix(), entry.stat(follow_symlinks=False)
        except OSError:
            continue


def _read_text(path: Path) -> str | None:
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            text = file.read(MAX_FILE_BYTES).decode()
    except (OSError, UnicodeDecodeError):
        return None
    return None if "\0" in text else text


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


def _script_stand_in(name: str, answers: Sequence[StandIn]) -> str:
    """A script of shell built-ins only, since any program may itself have a stand-in."""
    lines = ["#!/bin/sh", 'case "$*" in']
    for answer in answers:
        # printf's own escapes carry any byte, NUL included, where no quoting could.
        octal = "".join(f"\\{byte:03o}" for byte in answer.stdout.encode(errors="replace"))
        match = shlex.quote(encodable(answer.match))
        lines.append(f"*{match}*) printf '{octal}'; exit {answer.exit_code};;")
    complaint = shlex.quote(f"{name}: no canned answer for these arguments")
    return "\n".join([*lines, "esac", f"echo {complaint} >&2", "exit 1", ""])


async def _run_setup(folder: TrialFolder, script: str, sandbox: Sandbox) -> None:
    _write(folder.scratch, ".setup", script.encode(errors="replace"))
    code, output = await sandbox.run(folder, ["/bin/bash", "-e", "/tmp/.setup"], tail_bytes=200)
    with suppress(OSError):
        (folder.scratch / ".setup").unlink()
    if code:
        raise SetupError(f"the case's set-up script exited with {code}: {output}")
