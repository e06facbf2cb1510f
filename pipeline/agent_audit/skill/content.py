"""The one account of a skill's files: those in its folder, and those outside it that it points to."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from agent_audit import limits
from agent_audit.errors import AuditError
from agent_audit.records.skill import Finding, SkillFile
from agent_audit.skill import layout
from agent_audit.skill.belonging import Belonging
from agent_audit.skill.screening import screen_others
from agent_audit.text.pointers import (
    Home,
    is_program,
    is_shared,
    is_shell_script,
    list_shared_targets,
    measure_distances,
    order_files,
)
from agent_audit.text.read import decode, decode_script

_TEXT_SUFFIXES = (".md", ".txt", ".csv", ".tsv", ".json", ".yaml", ".yml", ".toml")
# A skill may have a folder of its own under one of the names that tests and results go by.
_NOT_OURS = re.compile(r"(?<![\w-])((?:run|evaluations)/(?!run-\d)[\w/-]{1,200}\.(?:md|txt|py|sh|js))\b")
_SHRINK = "Move what the skill does not use out of its folder."


@dataclass(frozen=True)
class Content:
    """Every file but the main one, the skill's own first. `sources` are the places outside that it depends on."""

    files: tuple[SkillFile, ...]
    findings: tuple[Finding, ...]
    sources: frozenset[Path]


def read_content(main: SkillFile, belonging: Belonging, home: Home, exclude: Sequence[Path]) -> Content:
    """An agent has no folder of its own, and reaches only what it names by its plugin's root."""
    reader = _FileLister(
        main, belonging, {Path(os.path.realpath(path)) for path in (belonging.main, *exclude)}
    )
    if is_skill := layout.is_main_file(belonging.main):
        reader.read_folder()
    followed: set[str] = set()
    while True:
        texts = {name: file.text for name, file in {main.path: main, **reader.files}.items()}
        if not (pages := [page for page in measure_distances(texts, home) if page not in followed]):
            files = tuple(reader.files[name] for name in sorted(reader.files, key=order_files))
            return Content(files, tuple(reader.findings), frozenset(reader.sources))
        for page in pages:
            followed.add(page)
            reader.read_named(page, texts[page] or "")
            reader.read_beside_link(page, texts[page] or "", home)
            plugin_only = not is_skill and page == main.path
            for places in list_shared_targets(page, texts[page] or "", home, plugin_only=plugin_only):
                # A shared page, such as a repository's index, mentions many folders that the skill has no use for.
                if not is_shared(page) or is_program(page, texts[page]) or _names_a_file(places):
                    reader.read_shared(places, page, home)


def _names_a_file(places: Sequence[str]) -> bool:
    return all("*" not in place and posixpath.splitext(place)[1] for place in places)


@dataclass
class _FileLister:
    """Lists files and applies the limits before it reads any of them."""

    main: SkillFile
    belonging: Belonging
    exclude: set[Path]
    files: dict[str, SkillFile] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    sources: set[Path] = field(default_factory=set)
    ways: dict[str, str] = field(default_factory=dict)
    exists: dict[str, bool] = field(default_factory=dict)
    unlisted: list[str] = field(default_factory=list)
    asked: set[Path] = field(default_factory=set)
    ignored: set[Path] = field(default_factory=set)
    owners: dict[Path, bool] = field(default_factory=dict)
    entries: int = 1
    shared: int = 0
    total_bytes: int = 0

    @cached_property
    def root(self) -> Path:
        return self.belonging.main.parent

    def read_folder(self) -> None:
        found = dict(self._visit(self.root, "", (self.root,), self._count))
        for name, path in found.items():
            self.total_bytes += self.belonging.measure(path)
            if self.total_bytes > limits.MAX_SKILL_BYTES:
                raise AuditError(
                    f"{self.root}: {name} takes the skill over the limit of "
                    f"{limits.MAX_SKILL_BYTES // limits.MIB} MiB. {_SHRINK}"
                )
        self._read(found)

    def read_named(self, page: str, text: str) -> None:
        """Attend to the files of the skill's folder that were left out, and that the page names."""
        for name in [name for name in self.unlisted if name in text]:
            self.unlisted.remove(name)
            message = (
                f"Git ignores {name}, so no model or trial is given it. If it is not private, add it to git."
            )
            self._report("file-ignored", page, message)
        for name in _NOT_OURS.findall(text) if layout.is_main_file(self.belonging.main) else ():
            path = self.root / name
            is_plain = (
                self.belonging.is_file(path)
                and self.belonging.resolve(path) == path
                and name not in self.files
            )
            if is_plain and not (self.exclude.intersection(path.parents) or self.belonging.ignored([path])):
                self._read({name: path})

    def read_shared(self, places: Sequence[str], page: str, home: Home) -> None:
        """Read the first of the places that exists."""
        for target in places:
            if target not in self.exists:
                self.exists[target] = self._try_place(target, page, home)
            if self.exists[target]:
                return

    def read_beside_link(self, page: str, text: str, home: Home) -> None:
        """A linked file points from where it really lies. What it finds there is named as if it lay by the link."""
        if is_shared(page) or not is_shared(way := self.ways.get(page, page)):
            return
        for place in (one for places in list_shared_targets(way, text, home) for one in places):
            step = os.path.relpath(self.root / place, (self.root / way).parent)
            name, path = home.name(posixpath.dirname(page), step), Path(os.path.normpath(self.root / place))
            if is_shared(name) or name == self.main.path or not _holds(self.belonging.boundary, path):
                continue
            self.sources.add(path)
            real = self.belonging.resolve(path) if self.belonging.exists(path) else None
            if real and self.belonging.is_file(real) and not (_holds(self.root, real) or self._refuse(real)):
                self._read_place(name, name, real, page, home)

    def _try_place(self, target: str, page: str, home: Home) -> bool:
        start = target.partition("*")[0].rpartition("/")[0] if "*" in target else target
        place = os.path.normpath(f"{self.root}/{start}")
        if _holds(place, self.root):
            return True
        if not _holds(self.belonging.boundary, place):
            return False
        # If it is missing, it may be a file that has just been deleted.
        self.sources.add(path := Path(place))
        if not self.belonging.exists(path):
            return False
        self.sources.add(real := self.belonging.resolve(path))
        is_read = not is_shared(target) and layout.is_main_file(self.belonging.main)
        is_there = self.belonging.is_file(real) or self.belonging.is_folder(real)
        if is_there and not (is_read or _holds(real, self.root) or self._refuse(real)):
            self._read_place(target, start, real, page, home)
        return is_there

    def _read_place(self, target: str, start: str, real: Path, page: str, home: Home) -> None:
        """What is too large is left out and not refused, since a pointer may be a mere mention."""
        found, size = dict[str, Path](), 0
        listed = (
            self._visit(real, f"{start}/", (real,)) if self.belonging.is_folder(real) else [(start, real)]
        )
        for name, path in ((home.name(name), path) for name, path in listed):
            is_meant = "*" not in target or fnmatchcase(name, target.replace("**/", "*"))
            if is_meant and name not in self.files:
                found[name], size = path, size + self.belonging.measure(path)
            if self.shared + len(found) > limits.MAX_SHARED_FILES or (
                self.total_bytes + size > limits.MAX_SKILL_BYTES
            ):
                message = f"{target} is left out: the skill would pass its limits. Point to fewer files."
                self._report("shared-too-large", page, message)
                return
        self.shared, self.total_bytes = self.shared + len(found), self.total_bytes + size
        self._read(found)

    def _read(self, found: dict[str, Path]) -> None:
        for name, path in sorted(found.items()):
            data = self.belonging.read(path, limits.MAX_SKILL_BYTES)
            try:
                text = decode(data, path)
            except AuditError:
                text = None
                if name.lower().endswith(_TEXT_SUFFIXES):
                    message = "This file is not Unicode text, so no prompt can include it. Save it as UTF-8."
                    self._report("file-encoding", name, message)
            executable = self.belonging.is_executable(path)
            if text and (is_shell_script(name, text) or (executable and text.startswith("#!"))):
                text = decode_script(data)
                if "\r\n" in text and self.belonging.is_converted(path):
                    text = text.replace("\r\n", "\n")
            [self.files[name]] = screen_others([SkillFile(name, data, text, executable)], self.main)
            self.sources.add(path)
            self.ways[name] = Path(os.path.relpath(path, self.root)).as_posix()

    def _visit(
        self, folder: Path, prefix: str, above: tuple[Path, ...], count: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[str, Path]]:
        if len(above) > limits.MAX_FOLDER_DEPTH:
            raise AuditError(
                f"{self.root / prefix}: folders nest deeper than the limit of {limits.MAX_FOLDER_DEPTH}. "
                "Flatten them."
            )
        entries = self.belonging.list_folder(folder)
        ignored = self.belonging.ignored(entries)
        self.unlisted += sorted(
            prefix + one.name for one in ignored if one.suffix and not self._is_excluded(one)
        )
        for entry in (entry for entry in entries if entry not in ignored):
            # A name that is not valid Unicode could not be written to JSON.
            name = prefix + os.fsencode(entry.name).decode(errors="replace")
            if entry == self.belonging.main or self._is_excluded(entry):
                if layout.is_secret(entry):
                    message = "This looks like a file of secrets; no model is shown it. Do not publish it."
                    self._report("secret-file", name, message)
                continue
            count()
            real = self._follow(entry, name, above) if self.belonging.is_link(entry) else entry
            if real is not None and self.belonging.is_folder(real):
                yield from self._visit(real, f"{name}/", (*above, real), count)
            elif real is not None and self.belonging.is_file(real):
                yield name, real

    def _follow(self, link: Path, name: str, above: tuple[Path, ...]) -> Path | None:
        self.sources.add(real := self.belonging.resolve(link))
        if real == layout.real_path(self.belonging.main):
            # A link to the main file is left out, because its copy would keep what a mutant deletes.
            return None
        if not (self.belonging.is_file(real) or self.belonging.is_folder(real)):
            problem: str | None = "leads nowhere"
        elif real.is_relative_to(self.belonging.boundary) and any(one.is_relative_to(real) for one in above):
            problem = "leads back to a folder that holds it"
        elif (problem := self._refuse(real)) is None:
            return real
        message = f"This symbolic link {problem}, so it is left out. Put a real file there, or remove it."
        self._report("symlink-skipped", name, message)
        return None

    def _refuse(self, real: Path) -> str | None:
        if not real.is_relative_to(self.belonging.boundary):
            return "leads outside the skill, and outside any repository or plugin that it is in"
        steps = [one for one in (real, *real.parents) if not self.root.is_relative_to(one)]
        if any(map(self._is_excluded, steps)):
            return "leads to tests, results or secrets"
        for step in steps:
            # Git is asked once about a whole folder, since a page may point to many files in it.
            if step not in self.asked:
                self.asked.update(beside := [step, *self.belonging.list_folder(step.parent)])
                self.ignored |= self.belonging.ignored(beside)
        return "leads to a file that git ignores" if self.ignored.intersection(steps) else None

    def _is_excluded(self, path: Path) -> bool:
        if path in self.exclude or layout.is_litter(path) or layout.is_secret(path):
            return True
        near = (self.root, *path.parents[:2]) if path.is_relative_to(self.root) else path.parents[:2]
        return any(layout.is_test_or_run(path, folder) and self._may_own_tests(folder) for folder in near)

    def _may_own_tests(self, folder: Path) -> bool:
        """A skill's folder does, and so does each folder above this skill's."""
        if folder not in self.owners:
            is_above = self.root.is_relative_to(folder)
            self.owners[folder] = (
                is_above or layout.pick_main_file(self.belonging.list_folder(folder)) is not None
            )
        return self.owners[folder]

    def _report(self, rule: str, name: str, message: str) -> None:
        self.findings.append(Finding(rule=rule, severity="warning", file=name, line=1, message=message))

    def _count(self) -> None:
        self.entries += 1
        if self.entries > limits.MAX_SKILL_FILES:
            raise AuditError(
                f"{self.root}: over the limit of {limits.MAX_SKILL_FILES:,} files and folders. {_SHRINK}"
            )


def _holds(folder: Path | str, path: Path | str) -> bool:
    return f"{path}{os.sep}".startswith(f"{str(folder).rstrip(os.sep)}{os.sep}")
