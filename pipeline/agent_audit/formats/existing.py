"""Finds and reads the tests that a skill already has in other tools' formats. They are never rewritten."""

from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.maiden import read_maiden
from agent_audit.formats.plugin_eval.cases import CASE_FILES, find_case_folders, read_case_folders
from agent_audit.formats.skill_creator.evals import read_evals_file, read_evaluations
from agent_audit.formats.skill_creator.trigger_set import read_any_triggers, read_trigger_set
from agent_audit.formats.source import Source, build_source, label_of, list_files, require_inside
from agent_audit.records.skill import Skill
from agent_audit.records.summary import TriggerQuery
from agent_audit.skill import layout

__all__ = ["Source", "read_existing_tests", "read_tests_file", "read_trigger_queries"]

_TOOL_SETTINGS = ("pyproject.toml", "cargo.toml", "ruff.toml", "uv.toml", "mise.toml")


def read_existing_tests(skill: Skill) -> list[Source]:
    """Every source of cases, in a fixed order. One with no cases is listed only to carry its notes."""
    sources = []
    if _owns_folder(skill):
        for folder in _list_test_folders(skill.root):
            sources += _read_folder(folder, skill)
    else:
        sources += _read_shared(skill.root, skill, only_named=True)
    if plugin := _find_plugin(skill):
        sources += _read_shared(plugin, skill, only_named=not _is_alone(skill, plugin))
    return [source for source in sources if source.cases or source.notes]


def read_tests_file(path: Path, skill: Skill) -> Source:
    """The cases in a file or folder that a person named, which must hold some."""
    real = layout.real_path(path)
    if layout.is_folder(real):
        parts = _read_folder(real, skill)
        source = Source(
            label_of(real, skill),
            build_source("", [case for part in parts for case in part.cases]).cases,
            tuple(note for part in parts for note in part.notes),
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
        raise AuditError(f"{path}: no cases for {skill.name}. {' '.join(source.notes) or 'Check the path.'}")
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
        sources = [read_evals_file(file, skill) for file in list_files(folder, "evals.json")]
    inputs = {skill.root / name for source in sources for case in source.cases for name in case.files}
    tomls = [file for file in list_files(folder, "*.toml") if file.name.lower() not in _TOOL_SETTINGS]
    if tomls := [file for file in tomls if file not in inputs]:
        sources.append(read_maiden(tomls, skill))
    if cases := find_case_folders(folder):
        sources.append(read_case_folders(cases, folder, skill))
    return sources or _name_unread(folder, skill)


def _name_unread(folder: Path, skill: Skill) -> list[Source]:
    files = [file for pattern in ("*.json", "*.jsonl", "*.y*ml") for file in list_files(folder, pattern)]
    unread = [file.name for file in files if file.suffix != ".json" or not read_any_triggers(file)]
    note = f"{', '.join(unread[:5])} not read: no known format has that name. Try --suite FILE."
    return [build_source(label_of(folder, skill), (), [note])] if unread else []


def _read_shared(owner: Path, skill: Skill, *, only_named: bool) -> list[Source]:
    """Tests in a folder that may serve several skills or agents."""
    sources = []
    for folder in _list_test_folders(owner):
        files = list_files(folder, "evals.json")
        sources += [read_evals_file(file, skill, only_named=only_named) for file in files]
        if cases := find_case_folders(folder):
            sources.append(read_case_folders(cases, folder, skill, only_named=only_named))
    return [source for source in sources if source.cases]


def _list_test_folders(owner: Path) -> list[Path]:
    folders = (owner / "evals", owner / "evaluations")
    return [require_inside(folder, owner) for folder in folders if layout.is_folder(folder)]


def _owns_folder(skill: Skill) -> bool:
    return skill.kind == "skill" or layout.pick_maiden_prompt(skill.root) == skill.path


def _find_plugin(skill: Skill) -> Path | None:
    holder = skill.root.parent if skill.kind == "skill" else skill.root
    is_plugin = layout.is_file(holder.parent / ".claude-plugin" / "plugin.json")
    return holder.parent if is_plugin and holder.name in ("skills", "agents") else None


def _is_alone(skill: Skill, plugin: Path) -> bool:
    """True when the plugin has no other skill, agent or command that its tests could be about."""
    parts = [
        entry
        for name in ("skills", "agents", "commands")
        if layout.is_folder(plugin / name)
        for entry in layout.list_folder(plugin / name)
        if not layout.is_litter(entry) and (layout.is_folder(entry) or not layout.is_document(entry))
    ]
    return parts in ([skill.root], [skill.path])
