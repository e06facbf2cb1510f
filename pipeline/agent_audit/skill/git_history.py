"""Read a skill, or one file, as it was committed. The work tree is never touched."""

import io
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_FILE_BYTES, MIB
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.git_command import ask_git, resolve_ref
from agent_audit.skill.layout import find_repository
from agent_audit.skill.read import read_skill
from agent_audit.skill.screening import screen_main
from agent_audit.text.read import decode

_LINK_MODE = b"120000"


@dataclass(frozen=True)
class Commit:
    root: Path
    ref: str
    id: str
    flag: str


def find_commit(path: Path, ref: str, flag: str = "--ref") -> Commit:
    root = find_repository(path)
    if root is None:
        raise AuditError(f"{path} is not in a git repository, so it has no {flag} {ref}. Drop {flag}.")
    return Commit(root, ref, resolve_ref(root, flag, ref), flag)


def find_last_change(path: Path) -> Commit:
    """The commit that last changed the file."""
    head = find_commit(path, "HEAD", "--since")
    found = ask_git(head.root, head.flag, head.ref, "log", "-1", "--format=%H", "--", str(path))
    return find_commit(path, found.decode().strip() or "HEAD", head.flag)


def read_file_at(commit: Commit, path: Path) -> bytes | None:
    if not path.is_relative_to(commit.root):
        return None
    return next((data for name, _, data in _read_tree(commit, path) if commit.root / name == path), None)


def read_skill_at(commit: Commit, skill: Skill) -> Skill:
    data = read_file_at(commit, skill.path)
    if data is None:
        raise AuditError(f"{skill.path} is not in {commit.ref}. Name a commit that holds it.")
    if skill.kind == "agent":
        return replace(
            skill, files=(screen_main(SkillFile(skill.main.path, data, decode(data, skill.path))),)
        )
    # What counts as a skill's content is decided on a folder, so the commit's files are laid out in one.
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch).resolve()
        try:
            for name, is_link, content in _read_tree(commit, skill.root):
                _lay_out(top, name, is_link, content)
            return read_skill(top / skill.path.relative_to(commit.root), committed=top)
        except (AuditError, OSError) as error:
            problem = str(error).replace(f"{top}{os.sep}", "")
            raise AuditError(f"The skill at {commit.ref} cannot be read. {problem}") from error


def _lay_out(top: Path, name: str, is_link: bool, content: bytes) -> None:
    path = top / name
    if not path.resolve().is_relative_to(top):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_link:
        path.symlink_to(os.fsdecode(content))
    else:
        path.write_bytes(content)


def _read_tree(commit: Commit, path: Path) -> list[tuple[str, bool, bytes]]:
    """The name, whether it is a link, and the bytes of each file at or under `path`."""
    inner = path.relative_to(commit.root).as_posix()
    listing = ask_git(
        commit.root, commit.flag, commit.ref, "ls-tree", "-r", "-l", "-z", commit.id, "--", inner
    )
    entries = (entry.split(b"\t", 1) for entry in listing.split(b"\0") if entry)
    blobs = [(name, *fields.split()) for fields, name in entries if b" blob " in fields]
    if sum(int(blob[4]) for blob in blobs) > MAX_FILE_BYTES:
        raise AuditError(f"{path} is over {MAX_FILE_BYTES // MIB} MiB at {commit.ref}. Drop {commit.flag}.")
    wanted = b"".join(blob[3] + b"\n" for blob in blobs)
    stream = io.BytesIO(ask_git(commit.root, commit.flag, commit.ref, "cat-file", "--batch", given=wanted))
    files = []
    for name, mode, _, _, size in blobs:
        stream.readline()
        files.append((os.fsdecode(name), mode == _LINK_MODE, stream.read(int(size) + 1)[:-1]))
    return files
