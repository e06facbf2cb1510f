"""Find the skills under some paths, and audit them under one limit and one budget."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.audit.estimate import estimate_audits, hold_to_budget
from agent_audit.audit.head_start import prepare_to_finish
from agent_audit.audit.load import LoadedSkill, prepare
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.concurrency import map_ordered, with_spare_time
from agent_audit.errors import AuditError
from agent_audit.formats.shared_tests import SharedReads
from agent_audit.formats.source import Source
from agent_audit.records.options import Options
from agent_audit.records.progress import Named
from agent_audit.records.run import Run
from agent_audit.skill.discovery import find_skills
from agent_audit.skill.layout import find_repository

# Each skill in hand holds a few open files.
_MOST_SKILLS_AT_ONCE = 190


@dataclass(frozen=True)
class Selection:
    """Which skills to audit."""

    paths: Sequence[Path]
    changed_since: str | None = None
    shard: str | None = None

    def locate_collection(self, options: Options) -> tuple[Path, Path]:
        """The root that the skills are named from, and the folder for their joint results."""
        root = find_repository(self.paths[0].absolute()) or Path.cwd()
        return root, Path(options.run_dir or (root if os.access(root, os.W_OK) else Path.cwd()) / "runs")


@dataclass(frozen=True)
class LoadedSkills:
    """`several` is true of a collection, even if only one of its skills was picked."""

    skills: list[LoadedSkill]
    errors: list[AuditError]
    several: bool


def is_comparison(path: Path, options: Options) -> bool:
    """True when targets are to be compared: several were given, or PATH is a task file."""
    if options.targets is not None or path.suffix.lower() != ".json":
        return options.targets is not None
    from agent_audit.formats.afb.task import is_task_file

    return is_task_file(path)


def load_skills(selection: Selection, options: Options) -> LoadedSkills:
    mains = _find_all(selection.paths)
    found = LoadedSkills([], [], len(mains) > 1)
    if found.several and options.suite is not None and Path(options.suite).suffix == ".json":
        raise AuditError(f"--suite holds one skill's tests, but {len(mains)} skills were found. Name one.")
    collection = SharedReads() if found.several else None
    for main in _pick(list(mains), selection, options):
        try:
            given, tests = mains[main]
            loaded = prepare(main, options, collection=collection, tests=tests)
            found.skills.append(loaded if tests is None else replace(loaded, config=str(given.absolute())))
        except AuditError as error:
            found.errors.append(error)
    return found


async def audit_all(services: Services, skills: Sequence[LoadedSkill]) -> list[Run | AuditError]:
    """A skill that cannot be audited does not stop the rest."""

    async def audit_one(loaded: LoadedSkill) -> Run | AuditError:
        progress = Named(loaded.skill.name, services.progress) if len(skills) > 1 else services.progress
        try:
            return await audit_skill(replace(services, progress=progress), loaded)
        except AuditError as error:
            return error

    hold_to_budget(services, lambda: estimate_audits(services, skills))
    at_once = 1 if services.backends.target.profile.serial else services.scheduler.concurrency
    return await with_spare_time(
        lambda: map_ordered(audit_one, skills, min(at_once, _MOST_SKILLS_AT_ONCE)), prepare_to_finish()
    )


def _find_all(paths: Sequence[Path]) -> dict[Path, tuple[Path, Source | None]]:
    """Each main file once, with the PATH that named it and the tests that a promptfoo config gives it."""
    found: dict[Path, tuple[Path, Path, Source | None]] = {}
    for path in paths:
        for main, tests in _read_config(path) or [(main, None) for main in find_skills(path)]:
            if found.setdefault(main.resolve(), (main, path, tests))[2] != tests:
                raise AuditError(
                    f"{main} is given different tests by {path} and an earlier PATH. Run them apart."
                )
    return {main: (path, tests) for main, path, tests in found.values()}


def _read_config(path: Path) -> Sequence[tuple[Path, Source | None]]:
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return []
    from agent_audit.formats.promptfoo.config import is_promptfoo_config, read_promptfoo

    return read_promptfoo(path) if is_promptfoo_config(path) else []


def _pick(mains: list[Path], selection: Selection, options: Options) -> list[Path]:
    if selection.changed_since is None and selection.shard is None:
        return mains
    from agent_audit.commands.collection.pick import pick_changed, pick_shard

    if selection.changed_since is not None:
        configs = [path for path in selection.paths if path.is_file() and path not in mains]
        given = [Path(file) for file in (options.suite, options.rubric) if isinstance(file, str | Path)]
        mains = pick_changed(mains, selection.changed_since, [*configs, *given])
    return mains if selection.shard is None else pick_shard(mains, selection.shard)
