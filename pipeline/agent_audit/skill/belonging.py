"""Which files git ignores. Such a file is its owner's private one, and is never read."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agent_audit.skill import layout
from agent_audit.skill.git_command import NOT_RUN, run_git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Belonging:
    """Answers for the files around `main`. Under `committed` lies a commit, in which nothing is ignored.

    If there is no repository, git does not run, or git ignores the main file itself, the `.gitignore` files are
    read instead, without the lines that match the main file.
    """

    def __init__(self, main: Path, committed: Path | None = None) -> None:
        self.main = main
        self._committed = committed
        self._rules: dict[Path, GitIgnoreSpec | None] = {}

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
