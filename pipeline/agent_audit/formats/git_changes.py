"""The files that a branch has touched, committed or not."""

import os
import subprocess
from pathlib import Path

from agent_audit.errors import AuditError

_TIMEOUT_S = 60


def list_changes(root: Path, ref: str) -> set[Path]:
    """What differs from the commit where HEAD left `ref`. A renamed file counts under both names."""
    commit = _ask(root, ref, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    base = _ask(root, ref, "merge-base", "--end-of-options", commit, "HEAD").strip()
    edited = _ask(root, ref, "diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", base, "--")
    untracked = _ask(root, ref, "ls-files", "--others", "--exclude-standard", "-z")
    return {root / name for name in (edited + untracked).split("\0") if name}


def _ask(root: Path, ref: str, *arguments: str) -> str:
    # A hook's GIT_DIR or GIT_INDEX_FILE would point git at another repository.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
    try:
        return os.fsdecode(
            subprocess.check_output(
                command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=_TIMEOUT_S, env=environ
            )
        )
    except subprocess.CalledProcessError as error:
        said = os.fsdecode(error.stderr).strip().partition("\n")[0] or "it shares no commit with HEAD"
        raise AuditError(
            f"{root}: git cannot compare with --changed-since {ref} ({said}). Name a branch, tag or commit; "
            "in a shallow clone, fetch the history first."
        ) from error
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise AuditError(f"--changed-since needs git, which did not run ({error}). Drop the flag.") from error
