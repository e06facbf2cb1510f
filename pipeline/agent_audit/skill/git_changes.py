"""The files that a branch has touched, committed or not."""

import os
from functools import partial
from pathlib import Path

from agent_audit.skill.git_command import ask_git, resolve_ref

_FLAG = "--changed-since"


def list_changes(root: Path, ref: str) -> set[Path]:
    """What differs from the commit where HEAD left `ref`. A renamed file counts under both names."""
    ask = partial(ask_git, root, _FLAG, ref)
    base = ask("merge-base", "--end-of-options", resolve_ref(root, _FLAG, ref), "HEAD").decode().strip()
    edited = ask("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", base, "--")
    untracked = ask("ls-files", "--others", "--exclude-standard", "-z")
    return {root / os.fsdecode(name) for name in (edited + untracked).split(b"\0") if name}
