"""Finds and reads the tests that a skill already has in other tools' formats. They are never rewritten."""

from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.elsewhere import list_owners, read_elsewhere
from agent_audit.formats.maiden import read_maiden
from agent_audit.formats.other_files import read_other_files, read_stray_file
from agent_audit.formats.plugin_eval.cases import CASE_FILES, find_case_folders, read_case_folders
from agent_audit.formats.shared_tests import SharedReads
from agent_audit.formats.skill_creator.evals import names_skill, read_evals_file, read_evaluations
from agent_audit.formats.skill_creator.trigger_set import read_any_triggers, read_trigger_set
from agent_audit.formats.source import Source, as_list, build_source, label_of, list_files, require_inside
from agent_audit.records.skill import Skill
from agent_audit.records.summary import TriggerQuery
from agent_audit.skill import layout
from agent_audit.text.data import load_json, load_json_or_yaml

__all__ = ["Source", "read_existing_tests", "read_tests_file", "read_trigger_queries"]

_MANIFEST = ".claude-plugin/plugin.json"
_PARTS = ("skills", "agents", "commands")
_DEEPEST_IN_PLUGIN = 4
_TOOL_SETTINGS = ("pyproject.toml", "cargo.toml", "ruff.toml", "uv.toml", "mise.toml")


def read_existing_tests(skill: Skill, reads: SharedReads | None = None) -> list[Source]:
    """Every source of cases, in a fixed order. One with no cases is listed only to carry its notes.

    The skills of a collection are given the same `reads`.
    """
    folders = _list_test_folders(skill.root) if _owns_folder(skill) else []
    files = _list_stray_files(skill.root) if _owns_folder(skill) else []
    sources = [one for folder in folders for one in _read_folder(folder, skill)]
    sources += [read_stray_file(file, skill) for file in files]
    for owner in list_owners(skill)[1:]:
        has_tests = any(layout.is_folder(owner / name) for name in ("evals", "evaluations"))
        shared = _list_test_folders(owner) if has_tests and _is_alone(skill, owner, reads) else []
        if layout.is_file(owner / _MANIFEST):
            folders += shared
            sources += [one for folder in shared for one in _read_folder(folder, skill)]
            continue
        # Beside its one skill, a repository may have a program with evals of its own.
        for file in (file for folder in shared for file in list_files(folder, "evals.json")):
            if names_skill(load_json_or_yaml(file), skill) is not False:
                files.append(file)
                sources.append(read_stray_file(file, skill))
    sources += read_elsewhere(skill, {*folders, *files}, reads)
    return [source for source in sources if source.cases or source.notes or source.unread]


def read_tests_file(path: Path, skill: Skill) -> Source:
    """The cases in a file or folder that a person named, which must hold some."""
    real = layout.real_path(path)
    if layout.is_folder(real):
        parts = _read_folder(real, skill)
        source = Source(
            label_of(real, skill),
            build_source("", [case for part in parts for case in part.cases]).cases,
            tuple(note for part in parts for note in part.notes),
            tuple(one for part in parts for one in part.unread),
        )
    elif real.name in CASE_FILES:
        source = read_case_folders([real.parent], real.parent, skill)
    elif real.suffix.lower() == ".toml":
        source = read_maiden([real], skill)
    elif real.suffix.lower() in (".json", ".yaml", ".yml"):
        source = read_evals_file(real, skill)
    else:
        raise AuditError(
            f"{path}: unknown kind of tests. Give a .json, .yaml or .toml file, or a case folder."
        )
    if not source.cases:
        why = " ".join([*source.notes, *(f"{one.what}: {one.reason}" for one in source.unread)])
        raise AuditError(f"{path}: no cases for {skill.name}. {why or 'Check the path.'}")
    return source


def read_trigger_queries(skill: Skill, path: Path | None = None) -> tuple[TriggerQuery, ...]:
    """The queries in `path`; else those in refs/triggers.json; else those among the skill's tests."""
    stored = skill.root / "refs" / "triggers.json"
    if path is not None:
        queries = read_trigger_set(path)
    elif not _owns_folder(skill):
        queries = []
    elif layout.is_file(stored):
        queries = read_trigger_set(require_inside(stored, skill.root))
    else:
        folders = _list_test_folders(skill.root)
        if (plugin := _find_plugin(skill)) and _is_alone(skill, plugin):
            folders += _list_test_folders(plugin)
        files = [file for folder in folders for file in list_files(folder, "*.json")]
        queries = [query for file in files for query in read_any_triggers(file)]
    return tuple(dict.fromkeys(queries))


def _read_folder(folder: Path, skill: Skill) -> list[Source]:
    if folder.name == "evaluations" and (files := list_files(folder, "*.json")):
        sources = [read_evaluations(files, skill)]
    else:
        files = list_files(folder, "evals.json")
        sources = [read_evals_file(file, skill) for file in files]
    inputs = {skill.root / name for source in sources for case in source.cases for name in case.files}
    tomls = list_files(folder, "*.toml")
    if maidens := [file for file in tomls if file not in inputs and file.name.lower() not in _TOOL_SETTINGS]:
        sources.append(read_maiden(maidens, skill))
    if cases := find_case_folders(folder):
        sources.append(read_case_folders(cases, folder, skill))
    return sources + read_other_files(folder, skill, {*files, *tomls, *inputs})


def _list_test_folders(owner: Path) -> list[Path]:
    folders = (one for one in layout.list_folder(owner) if one.name.lower() in ("evals", "evaluations"))
    return [require_inside(folder, owner) for folder in folders if layout.is_folder(folder)]


def _list_stray_files(owner: Path) -> list[Path]:
    files = (owner / name for name in layout.STRAY_TEST_FILES)
    return [require_inside(file, owner) for file in files if layout.is_file(file)]


def _owns_folder(skill: Skill) -> bool:
    return skill.kind == "skill" or layout.pick_maiden_prompt(skill.root) == skill.path


def _find_plugin(skill: Skill) -> Path | None:
    """The plugin that holds the skill in its usual place, or whose manifest lists it."""
    own = skill.root if skill.kind == "skill" else skill.path
    for folder in own.parents[:_DEEPEST_IN_PLUGIN]:
        if layout.is_file(folder / _MANIFEST) and folder != skill.root:
            return folder if own in _list_parts(folder) else None
    return None


def _is_alone(skill: Skill, plugin: Path, reads: SharedReads | None = None) -> bool:
    """True when the plugin has no other skill, agent or command that its tests could be about."""
    return (reads or SharedReads()).once(_list_parts, plugin) in ({skill.root}, {skill.path})


def _list_parts(plugin: Path) -> set[Path]:
    try:
        manifest = load_json(plugin / _MANIFEST)
    except AuditError:
        manifest = None
    places = [plugin / name for name in _PARTS]
    for name in _PARTS if isinstance(manifest, dict) else ():
        places += [
            layout.real_path(plugin / one) for one in as_list(manifest.get(name)) if isinstance(one, str)
        ]
    parts = set()
    for place in places:
        if layout.is_file(place):
            parts.add(place.parent if place.name.lower() == "skill.md" else place)
        elif layout.is_folder(place):
            entries = [entry for entry in layout.list_folder(place) if not layout.is_litter(entry)]
            if any(entry.name.lower() == "skill.md" for entry in entries):
                parts.add(place)
            else:
                parts |= {one for one in entries if layout.is_folder(one) or not layout.is_document(one)}
    return {part for part in parts if part.parent != plugin or part.name not in ("evals", "evaluations")}
