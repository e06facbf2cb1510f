"""Find the commit that a ref means."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.skill.git_command import ask_git, try_git
from agent_audit.skill.layout import find_repository


@dataclass(frozen=True)
class Commit:
    """`flag` and `ref` are what the user typed, for messages."""

    root: Path
    ref: str
    id: str
    flag: str

    def ask(self, *arguments: str, given: bytes = b"") -> bytes:
        return ask_git(self.root, self.flag, self.ref, *arguments, given=given)


def find_commit(path: Path, ref: str, flag: str = "--ref", *, is_base: bool = False) -> Commit:
    """The commit at `ref` in the repository that holds `path`; with `is_base`, the one where HEAD left `ref`.

    For a submodule, a ref of the repository around it means the commit that was pointed to there.
    """
    root = find_repository(path)
    if root is None:
        raise AuditError(f"{path} is not in a git repository, so it has no {flag} {ref}. Drop {flag}.")
    own = _resolve(root, ref)
    if not (own and Path.cwd().is_relative_to(root)) and (outer := _find_superproject(root)):
        try:
            return _follow_pointer(find_commit(outer, ref, flag, is_base=is_base), root)
        except _UnknownRefError:
            pass
    if not own:
        try:
            ask_git(root, flag, ref, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except AuditError as error:
            raise _UnknownRefError(str(error)) from error
    commit = Commit(root, ref, own, flag)
    return replace(commit, id=_find_merge_base(commit)) if is_base else commit


class _UnknownRefError(AuditError):
    pass


def _resolve(root: Path, ref: str) -> str:
    """A checkout made for CI has `origin/main` and no `main`."""
    names = (f"{name}^{{commit}}" for name in (ref, f"refs/remotes/origin/{ref}"))
    found = (try_git(root, "rev-parse", "--verify", "--end-of-options", name) for name in names)
    return next(filter(None, found), "")


def _find_merge_base(commit: Commit) -> str:
    # While a merge is under way, the work tree holds the other side's commits too.
    heads = ["HEAD", *try_git(commit.root, "rev-parse", "--verify", "--quiet", "MERGE_HEAD").split()]
    if found := try_git(commit.root, "merge-base", commit.id, *heads):
        return found
    # A shallow clone hides HEAD's parents from merge-base, but the commit itself still names them.
    header = try_git(commit.root, "cat-file", "commit", "HEAD").partition("\n\n")[0]
    if commit.id in re.findall(r"(?m)^parent (\w+)$", header):
        return commit.id
    raise AuditError(
        f"{commit.root}: git cannot compare with {commit.flag} {commit.ref}, as it shares no commit with HEAD. "
        "In a shallow clone, fetch the history first: git fetch --unshallow."
    )


def _find_superproject(root: Path) -> Path | None:
    if find_repository(root.parent) in (None, root):
        return None
    outer = try_git(root, "rev-parse", "--show-superproject-working-tree")
    return Path(outer) if outer else None


def _follow_pointer(outer: Commit, root: Path) -> Commit:
    """If there was no submodule then, its version is the empty tree."""
    entry = outer.ask("ls-tree", outer.id, "--", root.relative_to(outer.root).as_posix()).split()
    if entry[1:2] == [b"commit"]:
        return enter_submodule(outer, root, entry[2].decode())
    inner = replace(outer, root=root)
    return replace(inner, id=inner.ask("hash-object", "-t", "tree", "--stdin").decode().strip())


def enter_submodule(outer: Commit, root: Path, pointer: str) -> Commit:
    if not _resolve(root, pointer):
        raise AuditError(
            f"{root}: this submodule lacks commit {pointer[:12]}, which {outer.flag} {outer.ref} points to. "
            "Fetch its history."
        )
    return replace(outer, root=root, id=pointer)


def find_last_change(*paths: Path) -> Commit | None:
    """The commit that last changed any of these files, if git knows one."""
    root = find_repository(paths[0]) if paths else None
    inside = [os.path.normpath(path) for path in paths if root and path.resolve().is_relative_to(root)]
    found = (
        try_git(root, "log", "-1", "--no-show-signature", "--format=%H", "--", *inside)
        if root and inside
        else ""
    )
    return Commit(root, found[:7], found, "--since") if root and found else None
