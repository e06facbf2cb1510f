"""Where a skill's suite and runs live."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.records.options import Options
from agent_audit.records.record import digest
from agent_audit.records.skill import Skill
from agent_audit.skill.layout import find_repository

RUN_NAME = re.compile(r"run-([0-9]+)")
# The files of a run's folder.
PLAN_FILE, JOURNAL_FILE, RUN_FILE = "plan.json", "trials.jsonl", "run.json"
LAST_RESULTS_FILE, REPORT_FILE, SUMMARY_FILE = "standing.json", "report.html", "summary.json"
PARENTS_FILE, COMPARISON_FILE = "parents.json", "comparison.json"


@dataclass(frozen=True)
class SkillPaths:
    """`seed` is a read-only skill's own suite, read until `suite` exists. `run` is a run folder asked for."""

    suite: Path
    runs: Path
    seed: Path | None = None
    run: Path | None = None

    @property
    def readable_suite(self) -> Path:
        return self.seed if self.seed is not None and not self.suite.exists() else self.suite

    @property
    def cache(self) -> Path:
        return self.runs / ".cache.sqlite"

    @property
    def accepted(self) -> Path:
        return self._beside_suite("accepted.json")

    @property
    def audited(self) -> Path:
        return self._beside_suite("audited.json")

    @property
    def first_audited(self) -> Path:
        return self.runs / ".audited.json"

    @property
    def images(self) -> Path:
        return self._beside_suite("audit-images")

    @property
    def reviews(self) -> Path:
        return self._beside_suite("reviews.jsonl")

    @property
    def triggers(self) -> Path:
        return self._beside_suite("triggers.json")

    @property
    def ours(self) -> tuple[Path, ...]:
        """What is never a skill's content, wherever a flag has put it."""
        return self.suite, self.runs, self.accepted, self.audited, self.images, self.reviews

    def _beside_suite(self, name: str) -> Path:
        prefix = "" if self.suite.name == "schemas.json" else f"{self.suite.stem}."
        return self.suite.with_name(prefix + name)

    def readable(self, path: Path) -> Path:
        """A file beside the suite; or, until that exists, the read-only skill's own."""
        return self.seed.with_name(path.name) if self.seed is not None and not path.exists() else path


def find_paths(skill: Skill, options: Options) -> SkillPaths:
    own = skill.root / "refs" / "schemas.json"
    if skill.kind == "skill" and _writable(skill.root):
        suite, runs, seed = own, skill.root / "run", None
    else:
        subject = skill.root if skill.kind == "skill" else skill.path
        root = find_repository(subject)
        root = root if root is not None and _writable(root) else Path.cwd()
        key = name_folder(subject, root)
        suite, runs = root / ".agent-audit" / key / "schemas.json", root / "runs" / key
        seed = own if skill.kind == "skill" and own.exists() else None
    if options.suite is not None:
        suite, seed = Path(options.suite).absolute(), None
    if options.run_dir is None:
        return SkillPaths(suite, runs, seed)
    folder = Path(os.path.normpath(Path(options.run_dir).absolute()))
    if skill.root.is_relative_to(folder) and skill.kind == "skill":
        raise AuditError(
            f"--run-dir {options.run_dir} holds the skill itself. Name a folder of its own for runs."
        )
    if RUN_NAME.fullmatch(folder.name):
        return SkillPaths(suite, folder.parent, seed, folder)
    return SkillPaths(suite, folder, seed)


def name_folder(path: Path, root: Path) -> Path:
    """A folder name for the skill or agent file at `path`. Display names repeat, so it is keyed by path."""
    if path.is_relative_to(root) and path != root and ".." not in path.parts:
        return path.relative_to(root)
    return Path(f"{path.name}-{digest(os.fsencode(path))[:8]}")


def _writable(folder: Path) -> bool:
    # Root can write anywhere, but a folder with no write bit is still meant to be left alone.
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)
