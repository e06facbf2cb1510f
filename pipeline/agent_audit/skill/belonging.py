"""How far a skill may reach, and which files git ignores. Such a file is private, and is never read."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agent_audit.skill import layout
from agent_audit.skill.git_command import NOT_RUN, run_git, try_git
from agent_audit.skill.sparse import LeftOff, find_left_off
from agent_audit.text.read import read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MANIFESTS = ".claude-plugin"
_PARTS = ("skills", "agents")
_MOST_LINKS = 40
# Lays out what a commit holds at a path, before it is looked at.
Fetch = Callable[[Path], object]


class Belonging:
    """Answers for the files around `main`. Under `committed` lies a commit, in which nothing is ignored.

    If there is no repository, git does not run, or git ignores the main file itself, the `.gitignore` files are
    read instead, without the lines that match the main file. What a sparse checkout leaves off counts as there.
    """

    def __init__(self, main: Path, committed: Path | None = None, fetch: Fetch | None = None) -> None:
        self._fetch = fetch or (lambda path: None)
        self.main = main
        self._committed = committed
        self._rules: dict[Path, GitIgnoreSpec | None] = {}
        self._folders: dict[str, tuple[str, set[str]]] = {}

    @cached_property
    def boundary(self) -> Path:
        """Nothing outside this folder is followed."""
        return self._repository or self._declared_plugin or self.main.parent

    @cached_property
    def plugin(self) -> Path | None:
        """The root of the plugin. With no manifest, it is the folder of the repository that holds `skills/`."""
        holders = (one.parent for one in self.main.parents if one.name in _PARTS)
        return self._declared_plugin or next(
            (one for one in holders if one.is_relative_to(self.boundary)), None
        )

    def exists(self, path: Path) -> bool:
        self._fetch(path)
        if os.path.lexists(path):
            return True
        if not self._left_off.files:
            return False
        folder, name = os.path.split(path)
        if folder not in self._folders:
            real = self.resolve(Path(folder))
            self._folders[folder] = str(real), {entry.name for entry in self._left_off.folders.get(real, ())}
        place, left_off = self._folders[folder]
        return name in left_off or (place != folder and os.path.lexists(f"{place}/{name}"))

    def is_file(self, real: Path) -> bool:
        return layout.is_file(real) or (real in self._left_off.files and not self.is_link(real))

    def is_folder(self, real: Path) -> bool:
        return layout.is_folder(real) or real in self._left_off.folders

    def is_link(self, path: Path) -> bool:
        return blob.is_link if (blob := self._left_off.files.get(path)) else path.is_symlink()

    def is_executable(self, real: Path) -> bool:
        blob = self._left_off.files.get(real)
        return blob.is_executable if blob else bool(real.stat().st_mode & 0o100)

    def is_converted(self, real: Path) -> bool:
        """True if git commits the file with LF line ends, whatever this checkout has."""
        if self._committed is not None:
            return False
        ends = try_git(real.parent, "ls-files", "--eol", "--", real.name)
        return ends.startswith("i/lf") and (
            "attr/text" in ends or try_git(real.parent, "config", "--bool", "core.autocrlf") == "true"
        )

    def list_folder(self, real: Path) -> list[Path]:
        if real not in self._left_off.folders:
            return layout.list_folder(real)
        there = layout.list_folder(real) if layout.is_folder(real) else ()
        return sorted({*there, *self._left_off.folders[real]}, key=lambda entry: entry.name)

    def measure(self, real: Path) -> int:
        return blob.measure() if (blob := self._left_off.files.get(real)) else real.stat().st_size

    def read(self, real: Path, most_bytes: int) -> bytes:
        blob = self._left_off.files.get(real)
        return blob.read() if blob and blob.measure() <= most_bytes else read_bytes(real, most_bytes)

    def resolve(self, path: Path) -> Path:
        """The path without links, whether or not it exists."""
        for _ in range(_MOST_LINKS):
            if path.is_relative_to(self.boundary):
                self._fetch(path)
            if (real := Path(os.path.realpath(self._left_off.follow(path)))) == path:
                break
            path = real
        return path

    def ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Those of these absolute paths that are ignored. They need not exist."""
        if self._committed is not None:
            return set()
        by_repository: dict[Path | None, dict[Path, Path]] = defaultdict(dict)
        for path in paths:
            # Git refuses a path that passes through a link.
            real = Path(os.path.realpath(path.parent), path.name)
            by_repository[layout.find_repository(real.parent)][path] = real
        found: set[Path] = set()
        for root, reals in by_repository.items():
            said = _ask(root, reals.values()) if root and self._is_listed else None
            if said is None:
                said = {real for real in reals.values() if self._matches_a_rule(real, root)}
            found |= {path for path, real in reals.items() if real in said}
        return found

    @cached_property
    def _repository(self) -> Path | None:
        """One that ignores the skill, such as a home folder's, is not the skill's."""
        return self._committed or (layout.find_repository(self.main.parent) if self._is_listed else None)

    @cached_property
    def _left_off(self) -> LeftOff:
        root = None if self._committed else layout.find_repository(self.main.parent)
        return find_left_off(root) if root else LeftOff()

    @cached_property
    def _declared_plugin(self) -> Path | None:
        top = self._committed or layout.find_repository(self.main.parent)
        for folder in self.main.parents:
            self._fetch(folder / _MANIFESTS)
            if self.is_file(folder / _MANIFESTS / "plugin.json"):
                return folder
            if self.is_file(folder / _MANIFESTS / "marketplace.json"):
                # A marketplace may hold plugins that have no manifest of their own.
                inner = (one.parent for one in self.main.parents if one.name in _PARTS)
                return next((one for one in inner if one.is_relative_to(folder)), folder)
            if folder == top:
                break
        return None

    @cached_property
    def _is_listed(self) -> bool:
        root = layout.find_repository(self.main.parent)
        return root is None or not _ask(root, [self.main])

    def _matches_a_rule(self, path: Path, root: Path | None) -> bool:
        for folder in path.parents:
            if (rules := self._read_rules(folder)) is not None:
                name = path.relative_to(folder).as_posix() + "/" * layout.is_folder(path)
                if (verdict := rules.check_file(name).include) is not None:
                    return verdict
            if folder == root:
                break
        return False

    def _read_rules(self, folder: Path) -> "GitIgnoreSpec | None":
        if folder not in self._rules:
            lines: list[str] = []
            for file in (folder / ".git" / "info" / "exclude", folder / ".gitignore"):
                with suppress(OSError):
                    lines += file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
            self._rules[folder] = self._parse(folder, lines) if lines else None
        return self._rules[folder]

    def _parse(self, folder: Path, lines: Iterable[str]) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        main = self.main.relative_to(folder) if self.main.is_relative_to(folder) else None
        kept = []
        for line in lines:
            # Git passes over a line that is no pattern.
            with suppress(ValueError):
                rule = GitIgnoreSpec.from_lines([line])
                if main is None or rule.check_file(main).include is None:
                    kept.append(line)
        return GitIgnoreSpec.from_lines(kept)


def _ask(root: Path, paths: Iterable[Path]) -> set[Path] | None:
    """None if git cannot say."""
    names = {b"./" + os.fsencode(path.relative_to(root)): path for path in paths}
    try:
        done = run_git(root, "check-ignore", "--stdin", "-z", given=b"\0".join(names) + b"\0")
    except NOT_RUN:
        return None
    return {names[name] for name in done.stdout.split(b"\0") if name} if done.returncode in (0, 1) else None
