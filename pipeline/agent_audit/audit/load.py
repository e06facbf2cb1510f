"""Read and check everything about a skill that needs no model. Nothing is written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from agent_audit.changes.base import Base
from agent_audit.changes.earlier import find_base, find_edits
from agent_audit.changes.find import Difference, Edit
from agent_audit.changes.plan import list_open_edits
from agent_audit.errors import AuditError
from agent_audit.formats.existing import Source, read_existing_tests, read_tests_file
from agent_audit.formats.rubric import read_rubric
from agent_audit.formats.shared_tests import SharedReads
from agent_audit.formats.task_yaml import find_category_tasks, is_task_yaml, read_task_yaml
from agent_audit.generate.scope import read_scope
from agent_audit.records.last_results import LastResults
from agent_audit.records.options import DEFAULT_MODEL, Options
from agent_audit.records.plugin import Plugin
from agent_audit.records.rubric import Rubric
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, Suite
from agent_audit.results.regressions import read_accepted
from agent_audit.skill.layout import find_repository
from agent_audit.skill.read import read_skill
from agent_audit.store.mock_cases import has_mock_message, is_all_mock
from agent_audit.store.paths import SkillPaths, find_paths, name_folder
from agent_audit.store.suite import ReadSuite, is_real, read_suite
from agent_audit.text.data import load_json
from agent_audit.text.phrases import count_of, shorten
from agent_audit.trials.images import read_image


@dataclass(frozen=True)
class LoadedSkill:
    """A skill with its tests.

    `imported` are other tools' sources; with `foreign`, --suite named one.
    `changes` are the skill's edits, or None if no earlier version is known.
    `config` is the promptfoo file that named it, and `base` the skill and its tests at --since.
    With `hides_mock`, the mock's cases are left out, and with `replaces_mock` others are written in their place.
    `read_plugin` reads the disk once, and only if it is asked.
    """

    skill: Skill
    paths: SkillPaths
    suite: Suite
    imported: tuple[Source, ...]
    accepted: LastResults | None
    notes: tuple[str, ...]
    foreign: bool = False
    rubric: Rubric | None = None
    scores_all: bool = False
    linted: bool = True
    changes: Difference | None = None
    config: str | None = None
    read_plugin: Callable[[], Plugin | None] = lambda: None
    hides_mock: bool = False
    replaces_mock: bool = False
    base: Base | None = None

    def is_scored(self, case: Case) -> bool:
        return self.scores_all or case.rules.scored

    @property
    def own_cases(self) -> list[Case]:
        real = filter(is_real, self.suite.evals)
        return [case for case in real if not (self.hides_mock and has_mock_message(case))]

    @property
    def cases(self) -> list[Case]:
        """Our own cases, then imported ones. An id that is taken gets its source's name in front."""
        cases = self.own_cases
        if not self.imported:
            return cases
        taken = {str(case.id) for case in self.suite.evals if is_real(case) or case.planned}
        for source in self.imported:
            clash = any(str(case.id) in taken for case in source.cases)
            named = [
                c.model_copy(update={"id": f"{source.label}:{c.id}"}) if clash else c for c in source.cases
            ]
            taken |= {str(case.id) for case in named}
            cases += named
        return cases

    @property
    def sources(self) -> tuple[str, ...]:
        path = self.paths.readable_suite
        label = (
            path.relative_to(self.skill.root).as_posix()
            if path.is_relative_to(self.skill.root)
            else str(path)
        )
        counts = [
            (label, len(self.own_cases)),
            *((source.label, len(source.cases)) for source in self.imported),
        ]
        return tuple(f"{name} ({count_of(number, 'case')})" for name, number in counts if number)

    def reread(self) -> "LoadedSkill":
        return replace(self, suite=read_suite(self.paths.readable_suite).suite)


def load_skill(
    path: Path,
    options: Options,
    tests: Source | None = None,
    default_model: str = "mock",
    reads: SharedReads | None = None,
) -> LoadedSkill:
    """Given `tests`, those are the only cases. `default_model` is what runs them if `options` names none."""
    skill = read_skill(path)
    paths = find_paths(skill, options)
    if options.suite or options.run_dir or options.image:
        skill = read_skill(
            path, exclude=[*paths.ours, *([Path(options.image).absolute()] if options.image else [])]
        )
    if tests is None and options.suite is not None and _is_foreign(paths.suite):
        tests = (
            read_task_yaml(paths.suite) if is_task_yaml(paths.suite) else read_tests_file(paths.suite, skill)
        )
    if tests is not None and (options.extend or options.cover):
        flag = "--cover" if options.cover else "--extend"
        raise AuditError(f"{tests.label} is another tool's file and is never rewritten. Drop {flag}.")
    read = ReadSuite(Suite()) if tests is not None else read_suite(paths.readable_suite)
    imported = [tests] if tests is not None else [] if options.suite else _find_tests(skill, options, reads)
    notes = (*read.notes, *(note for source in imported for note in source.notes))
    loaded = LoadedSkill(
        skill, paths, read.suite, tuple(imported), read_accepted(paths), notes, tests is not None
    )
    if (options.writer or options.model or default_model) != "mock":
        loaded = replace(loaded, hides_mock=True, replaces_mock=any(map(is_all_mock, read.suite.evals)))
    loaded = replace(loaded, read_plugin=cache(partial(_read_plugin, skill)))
    # If there are no tests yet, this audit is the first, whatever an older run saw.
    if loaded.cases or options.since:
        loaded = _compare_with_earlier(loaded, options)
    if options.rubric or any(map(loaded.is_scored, loaded.cases)):
        return replace(loaded, rubric=_choose_rubric(options), scores_all=bool(options.rubric))
    return loaded


def _compare_with_earlier(loaded: LoadedSkill, options: Options) -> LoadedSkill:
    skill, paths, notes = loaded.skill, loaded.paths, loaded.notes
    base = find_base(skill, paths, options.since) if options.since else None
    if options.since and base is None:
        notes += (f"{skill.name} is new since {options.since}, so it is not compared with that version.",)
    # Another tool's tests may be far older than the first audit, so their git history is used only with --frozen.
    tests = [paths.readable_suite] * bool(loaded.own_cases)
    tests += [skill.root / source.label for source in loaded.imported if options.frozen and source.cases]
    changes = find_edits(skill, paths, base, loaded.accepted, tests)
    return replace(loaded, changes=changes, base=base, notes=notes)


def _read_plugin(skill: Skill) -> Plugin | None:
    from agent_audit.skill.plugin import read_plugin

    return read_plugin(skill)


def _find_tests(skill: Skill, options: Options, reads: SharedReads | None) -> list[Source]:
    tasks = find_category_tasks(skill) if options.rubric else None
    return [*read_existing_tests(skill, reads), *([tasks] if tasks else [])]


def _choose_rubric(options: Options) -> Rubric:
    rubric = read_rubric(None if isinstance(options.rubric, bool) else Path(options.rubric))
    return rubric.model_copy(update={"judge_runs": options.judge_runs or rubric.judge_runs})


def list_private(skills: Sequence[LoadedSkill]) -> list[Path]:
    """What an agent's trials must not see."""
    places = [(s.skill.root, s.paths.suite, s.paths.runs, find_repository(s.skill.root)) for s in skills]
    return list(dict.fromkeys(path for paths in places for path in paths if path is not None))


def select_cases(cases: Sequence[Case], wanted: Sequence[int | str]) -> list[Case]:
    names, known = {str(name) for name in wanted}, [str(case.id) for case in cases]
    if unknown := sorted(names.difference(known)):
        have = f"Its cases are {shorten(', '.join(known), 200)}." if known else "Run once without --case."
        raise AuditError(f"--case {unknown[0]}: the suite has no such case. {have}")
    return [case for case in cases if not names or str(case.id) in names]


def check_frozen(loaded: LoadedSkill, cases: Sequence[Case]) -> None:
    bare = [str(case.id) for case in cases if not case.real_assertions and not loaded.is_scored(case)]
    if bare or not cases:
        lacks = f"case {shorten(', '.join(bare), 80)} has no assertions" if bare else "there are no cases"
        lacks += " but the mock's" * (loaded.replaces_mock and not cases)
        raise AuditError(
            f"{loaded.paths.readable_suite}: {lacks}, and --frozen forbids writing them. "
            "Run once without --frozen, and commit the suite."
        )


def _is_foreign(path: Path) -> bool:
    if not path.exists():
        if path.suffix.lower() != ".json" or path.name == "evals.json":
            raise AuditError(f"{path}: no such file. To have a new suite written, give a new NAME.json.")
        return False
    if path.suffix.lower() != ".json" or path.name == "evals.json" or path.parent.name == "evaluations":
        return True
    raw = load_json(path)
    cases = raw.get("evals") if isinstance(raw, dict) else None
    theirs = isinstance(cases, list) and any(
        isinstance(case, dict) and "expectations" in case for case in cases
    )
    return theirs or isinstance(raw, list) or (isinstance(raw, dict) and "query" in raw)


def prepare(
    path: Path, options: Options, *, collection: SharedReads | None = None, tests: Source | None = None
) -> LoadedSkill:
    """Check all that is free to check. A skill of a `collection` gets its own folder inside --run-dir."""
    if collection and options.run_dir is not None:
        options = replace(options, run_dir=Path(options.run_dir) / name_folder(path.absolute(), Path.cwd()))
    loaded = load_skill(path, options, tests, DEFAULT_MODEL, collection)
    cases = select_cases(loaded.cases, options.cases)
    read_scope(options.cover, loaded.skill)
    if options.frozen:
        check_frozen(loaded, cases)
    if options.image is not None:
        read_image(Path(options.image))
    return loaded


def edits_to_test(loaded: LoadedSkill, options: Options) -> Sequence[Edit]:
    """A run of some cases only, or one that grades nothing or only by a rubric, lists the edits and no more."""
    is_whole = options.grade and not options.cases and not loaded.scores_all
    return list_open_edits(loaded.changes) if loaded.changes and is_whole and options.edits != "list" else ()
