"""The tracked files that a sparse checkout leaves off the disk. They are read from git's index."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agent_audit.errors import AuditError
from agent_audit.skill.git_command import EXECUTABLE, LINK, NOT_RUN, SUBMODULE, run_git, try_git


class Blob(NamedTuple):
    """A file that git holds, and that would lie at `path`."""

    root: Path
    path: Path
    mode: bytes
    id: str

    @property
    def is_link(self) -> bool:
        return self.mode == LINK

    @property
    def is_executable(self) -> bool:
        return self.mode == EXECUTABLE

    def measure(self) -> int:
        return int(_show(self, "-s"))

    def read(self) -> bytes:
        return _show(self, "blob")


@dataclass(frozen=True)
class LeftOff:
    """`folders` holds the entries that lead to the `files`, for each folder above one."""

    files: Mapping[Path, Blob] = field(default_factory=dict)
    folders: Mapping[Path, set[Path]] = field(default_factory=dict)

    def follow(self, path: Path) -> Path:
        """Where the path leads, if it passes through a link that is left off."""
        for step in (path, *path.parents) if self.files else ():
            if (blob := self.files.get(step)) and blob.is_link:
                return step.parent / os.fsdecode(blob.read()) / path.relative_to(step)
        return path


def find_left_off(root: Path) -> LeftOff:
    """Git is not started for a checkout that has never been sparse."""
    try:
        own = root / ".git"
        if own.is_file():
            own = root / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
        if not (own / "info" / "sparse-checkout").is_file():
            return LeftOff()
        index = (own / "index").stat()
    except (OSError, ValueError):
        return LeftOff()
    return _read_index(root, (index.st_ino, index.st_mtime_ns))


@lru_cache(maxsize=4)
def _read_index(root: Path, _version: object) -> LeftOff:
    files, folders = {}, defaultdict[Path, set[Path]](set)
    for row in filter(None, try_git(root, "ls-files", "-t", "--stage", "-z").split("\0")):
        fields, name = row.split("\t", 1)
        tag, mode, blob_id, _ = fields.split()
        if tag == "S" and mode.encode() != SUBMODULE and not os.path.lexists(path := root / name):
            files[path] = Blob(root, path, mode.encode(), blob_id)
            while path != root and path not in folders[path.parent]:
                folders[path.parent].add(path)
                path = path.parent
    return LeftOff(files, dict(folders))


@lru_cache(maxsize=1024)
def _show(blob: Blob, what: str) -> bytes:
    try:
        if not (done := run_git(blob.root, "cat-file", what, blob.id)).returncode:
            return done.stdout
    except NOT_RUN:
        pass
    raise AuditError(
        f"{blob.path}: the skill points to this file, which is not checked out, and git cannot get it. "
        "Add its folder with `git sparse-checkout add`."
    )
