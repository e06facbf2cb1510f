"""The skill and its tests as they were where a branch began."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.elsewhere import read_elsewhere
from agent_audit.formats.existing import read_existing_tests
from agent_audit.formats.shared_tests import DATA_SUFFIXES
from agent_audit.records.edit import Version
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.skill import layout
from agent_audit.skill.git_changes import find_old_main, list_lost
from agent_audit.skill.git_commits import Commit
from agent_audit.skill.git_history import check_out
from agent_audit.store.paths import SkillPaths
from agent_audit.store.runs import peek_record
from agent_audit.store.suite import is_real, read_suite


@dataclass(frozen=True)
class Base:
    """`audited` is the saved version that the commit holds. Tests that could not be read then are left out."""

    label: str
    skill: Skill
    audited: Version | None
    own_cases: tuple[Case, ...]
    imported_cases: tuple[Case, ...]


def read_base(commit: Commit, skill: Skill, paths: SkillPaths) -> Base | None:
    """None means that the skill did not exist then, under this name or another."""
    if (main := find_old_main(commit, skill)) is None:
        return None
    with check_out(commit) as checkout:

        def place_of(path: Path) -> Path:
            old = _follow_rename(path, skill, main, commit.root)
            return checkout.place_of(old if old.is_relative_to(commit.root) else commit.root / ".git")

        laid, then = checkout.read_skill(main, skill, [place_of(path) for path in paths.ours])
        suite, audited = place_of(paths.readable_suite), place_of(paths.readable(paths.audited))
        checkout.fetch(suite)
        checkout.fetch(audited)
        own, imported = tuple[Case, ...](), tuple[Case, ...]()
        with suppress(AuditError):
            own = tuple(filter(is_real, read_suite(suite).suite.evals))
        with suppress(AuditError):
            sources = (one for one in read_existing_tests(laid) if not one.label.startswith(".."))
            imported = tuple(case for source in sources for case in source.cases)
        with suppress(AuditError):
            # Of the tests that lie elsewhere, only those in a file that the branch has touched can be gone.
            if touched := [path for path in list_lost(commit) if _may_test(path, skill, commit.root)]:
                (checkout.top / ".git").mkdir()
                for path in touched:
                    checkout.fetch(checkout.place_of(path))
                sources = (one for one in read_elsewhere(laid, ()) if one.label.startswith(".."))
                imported += tuple(case for source in sources for case in source.cases)
        return Base(commit.ref, then, peek_record(audited, Version), own, imported)


def _may_test(path: Path, skill: Skill, root: Path) -> bool:
    is_named = skill.name.lower() in path.relative_to(root).as_posix().lower() or path.stem == "evals"
    is_anothers = layout.is_skill_folder(path.parent.parent)
    return is_named and path.suffix in DATA_SUFFIXES and not (is_anothers or path.is_relative_to(skill.root))


def _follow_rename(path: Path, skill: Skill, main: Path, root: Path) -> Path:
    """Where one of our own files lay when the skill's main file was `main`."""
    if skill.kind == "skill":
        return main.parent / path.relative_to(skill.root) if path.is_relative_to(skill.root) else path
    was, now = (root / ".agent-audit" / one.relative_to(root) for one in (main, skill.path))
    return was / path.relative_to(now) if path.is_relative_to(now) else path
