"""The one definition of a skill's content: what is copied, shown to models, hashed and measured."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agent_audit import limits
from agent_audit.errors import AuditError
from agent_audit.records.skill import Finding, SkillFile
from agent_audit.skill import layout
from agent_audit.skill.belonging import Belonging
from agent_audit.text.read import decode, read_bytes

_TEXT_SUFFIXES = (".md", ".txt", ".csv", ".tsv", ".json", ".yaml", ".yml", ".toml")
_SHRINK = "Move what the skill does not use out of its folder."


def read_content(belonging: Belonging, exclude: Sequence[Path]) -> tuple[list[SkillFile], list[Finding]]:
    """Every file of the skill but `main`, by path, with findings on what had to be left out."""
    main = belonging.main
    walk = _Walk(main, belonging, {Path(os.path.realpath(path)) for path in (main, *exclude)})
    walk.visit(main.parent, "", (main.parent,))
    files = []
    for name, path in sorted(walk.found.items()):
        data = read_bytes(path, limits.MAX_SKILL_BYTES)
        try:
            text = decode(data, path)
        except AuditError:
            text = None
            if name.lower().endswith(_TEXT_SUFFIXES):
                message = "This file is not Unicode text, so no prompt can include it. Save it as UTF-8."
                walk.report("file-encoding", name, message)
        files.append(SkillFile(name, data, text, executable=bool(path.stat().st_mode & 0o100)))
    return files, walk.findings


@dataclass
class _Walk:
    """Lists the content and applies the limits before any of it is read."""

    main: Path
    belonging: Belonging
    exclude: set[Path]
    found: dict[str, Path] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    skill_folders: dict[Path, bool] = field(default_factory=dict)
    entries: int = 1
    total_bytes: int = 0

    @property
    def root(self) -> Path:
        return self.main.parent

    def visit(self, folder: Path, prefix: str, above: tuple[Path, ...]) -> None:
        if len(above) > limits.MAX_FOLDER_DEPTH:
            raise AuditError(
                f"{self.root / prefix}: folders nest deeper than the limit of {limits.MAX_FOLDER_DEPTH}. "
                "Flatten them."
            )
        entries = layout.list_folder(folder)
        ignored = self.belonging.ignored(entries)
        for entry in (entry for entry in entries if entry not in ignored):
            # A name that is not valid Unicode could not be written to JSON.
            name = prefix + os.fsencode(entry.name).decode(errors="replace")
            if entry == self.main or self._is_excluded(entry):
                if layout.is_secret(entry):
                    message = "This looks like a file of secrets; no model is shown it. Do not publish it."
                    self.report("secret-file", name, message)
                continue
            self._count()
            real = self._follow(entry, name, above) if entry.is_symlink() else entry
            if real is not None and layout.is_folder(real):
                self.visit(real, f"{name}/", (*above, real))
            elif real is not None and layout.is_file(real):
                self._add(name, real)

    def report(self, rule: str, name: str, message: str) -> None:
        self.findings.append(Finding(rule=rule, severity="warning", file=name, line=1, message=message))

    def _follow(self, link: Path, name: str, above: tuple[Path, ...]) -> Path | None:
        try:
            real = layout.real_path(link)
        except AuditError:
            problem = "leads nowhere"
        else:
            if not real.is_relative_to(self.root):
                problem = "leads outside the skill"
            elif real in above:
                problem = "leads back to a folder that holds it"
            elif real == layout.real_path(self.main):
                # A link to the main file is left out, because its copy would keep what a mutant deletes.
                return None
            elif any(self._is_excluded(step) for step in (real, *real.parents) if self.root in step.parents):
                problem = "leads to tests, results or secrets"
            elif self.belonging.ignored([real]):
                problem = "leads to a file that git ignores"
            else:
                return real
        message = f"This symbolic link {problem}, so it is left out. Put a real file there, or remove it."
        self.report("symlink-skipped", name, message)
        return None

    def _is_excluded(self, path: Path) -> bool:
        if path in self.exclude or layout.is_litter(path) or layout.is_secret(path):
            return True
        return any(
            layout.is_test_or_run(path, folder) and self._is_skill_folder(folder)
            for folder in (self.root, *path.parents[:2])
            if folder.is_relative_to(self.root)
        )

    def _is_skill_folder(self, folder: Path) -> bool:
        if folder not in self.skill_folders:
            self.skill_folders[folder] = layout.pick_main_file(layout.list_folder(folder)) is not None
        return self.skill_folders[folder]

    def _count(self) -> None:
        self.entries += 1
        if self.entries > limits.MAX_SKILL_FILES:
            raise AuditError(
                f"{self.root}: over the limit of {limits.MAX_SKILL_FILES:,} files and folders. {_SHRINK}"
            )

    def _add(self, name: str, path: Path) -> None:
        self.total_bytes += path.stat().st_size
        if self.total_bytes > limits.MAX_SKILL_BYTES:
            raise AuditError(
                f"{self.root}: {name} takes the skill over the limit of "
                f"{limits.MAX_SKILL_BYTES // limits.MIB} MiB. {_SHRINK}"
            )
        self.found[name] = path
