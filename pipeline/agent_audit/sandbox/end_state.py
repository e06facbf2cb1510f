"""Read back all that an agent left behind, and keep it with the run."""

import secrets
from pathlib import Path

import anyio
import anyio.to_thread

from agent_audit.records.call import Job
from agent_audit.records.trial import Answer, EndState, Fault
from agent_audit.sandbox.archive import pack
from agent_audit.sandbox.bubblewrap import SYSTEM_PATH, Sandbox
from agent_audit.sandbox.trial_folder import TrialFolder, UnreadableError
from agent_audit.sandbox.written import Snapshot, collect_written

_GIT_TIMEOUT_S = 20
_GIT_BYTES = 8000
_GIT_COMMANDS = (
    "git status --short --branch",
    "git branch --all",
    "git log --all --max-count=10 --name-status --format='commit%d%n%B'",
)


async def collect_workspace(
    answer: Answer, folder: TrialFolder, before: Snapshot, job: Job, sandbox: Sandbox | None
) -> Answer:
    """The answer with the trial's files and end state. No trial process may be running."""
    if limit := folder.read_broken_limit():
        fault = Fault(kind="limit", message=f"the trial was stopped for using more than {limit}")
        return answer.model_copy(
            update={"output": None, "partial": answer.output or answer.partial, "fault": fault}
        )
    if answer.fault is not None:
        return answer
    run, own = job.provisions.run_folder, Path("files", secrets.token_hex(6))
    written = await collect_written(folder.work, before, run and run / own / "written", sandbox)
    found: dict[str, object] = {
        "files": written.files,
        "edited": tuple(written.edited),
        "unread": written.unread,
        "kept": {name: (own / "written" / name).as_posix() for name in written.copied},
        "notes": (*answer.notes, *written.notes),
    }
    if run is not None:
        found["end_state"] = await anyio.to_thread.run_sync(_keep, folder, run, own / "end-state.tar.gz")
    # This goes last, since git runs whatever the repository's settings name, and that could change files.
    if sandbox is not None and (folder.work / ".git").exists():
        found["repository"] = await _describe_repository(folder, sandbox)
    return answer.model_copy(update=found)


def _keep(folder: TrialFolder, run: Path, archive: Path) -> EndState:
    try:
        pack(folder, run / archive)
    except UnreadableError as error:
        return EndState(problem=str(error))
    return EndState(archive=archive.as_posix(), root=str(folder.root))


async def _describe_repository(folder: TrialFolder, sandbox: Sandbox) -> str:
    steps = "; ".join(f'echo "\\$ {command.partition(" --")[0]}"; {command}' for command in _GIT_COMMANDS)
    command = ["/bin/sh", "-c", f"({steps}) 2>&1 | head -c {_GIT_BYTES}"]
    with anyio.move_on_after(_GIT_TIMEOUT_S):
        # Without the stand-ins, since git may be one of them.
        _, output = await sandbox.run(folder, command, _GIT_BYTES, variables={"PATH": SYSTEM_PATH})
        return folder.shorten(output).strip()
    return "(git took too long to describe it)"
