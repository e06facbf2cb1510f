"""Run git, to read only."""

import os
import subprocess
from pathlib import Path

from agent_audit.errors import AuditError

NOT_RUN = (OSError, ValueError, subprocess.TimeoutExpired)
LINK, EXECUTABLE, SUBMODULE = b"120000", b"100755", b"160000"
_TIMEOUT_S = 60
_KEPT = ("PATH", "HOME", "XDG_CONFIG_HOME", "SYSTEMROOT", "USERPROFILE")


def run_git(root: Path, *arguments: str, given: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    """Raises one of `NOT_RUN` if git does not run."""
    return subprocess.run(
        ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-C", str(root), *arguments],
        input=given,
        capture_output=True,
        timeout=_TIMEOUT_S,
        # A hook's GIT_DIR or GIT_INDEX_FILE would point git at another repository.
        env={name: os.environ[name] for name in _KEPT if name in os.environ},
    )


def ask_git(root: Path, flag: str, ref: str, *arguments: str, given: bytes = b"") -> bytes:
    """An error names the `flag` that gave the `ref`."""
    try:
        done = run_git(root, "--literal-pathspecs", *arguments, given=given)
    except NOT_RUN as error:
        raise AuditError(f"{flag} needs git, which did not run ({error}). Drop the flag.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise AuditError(
            f"{root}: git cannot compare with {flag} {ref} ({said or 'it shares no commit with HEAD'}). "
            "Name a branch, tag or commit; in a shallow clone, fetch the history first."
        )
    return done.stdout


def try_git(root: Path, *arguments: str) -> str:
    """What git prints, without the last line end, or nothing if it has no answer."""
    try:
        done = run_git(root, "--literal-pathspecs", *arguments)
    except NOT_RUN:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
