"""Files among a skill's tests that no format claims by name. Each is run or named, and none is passed over."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.plugin_eval.cases import find_case_folders
from agent_audit.formats.skill_creator.evals import PROMPT_KEYS, list_items, read_evals, says_what_is_right
from agent_audit.formats.skill_creator.trigger_set import read_any_triggers
from agent_audit.formats.source import Source, label_of, list_files
from agent_audit.records.not_run import NotRun
from agent_audit.records.skill import Skill
from agent_audit.skill import layout
from agent_audit.text.data import load_json_lines, load_json_or_yaml
from agent_audit.text.read import read_text

_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv")
_NOT_TESTS = re.compile(
    r"(?i)files|fixtures?|inputs?|outputs?|data|mocks|runs|.*(?:results?|workspace)|iteration.*"
)
_SOUNDS_LIKE_TESTS = re.compile(r"(?i)prompt|assert|expect|grader|rubric|evals|tests|test_?cases|scenarios")
_SET_ASIDE = "If it holds no tests, move it to a folder named files beside it."


def read_other_files(folder: Path, skill: Skill, known: Collection[Path]) -> list[Source]:
    """The files in `folder` and its own folders, but for the `known` ones and the inputs of any case."""
    found = {path: _read_file(path, skill) for path in _list_candidates(folder) if path not in known}
    inputs = {skill.root / name for source in found.values() for case in source.cases for name in case.files}
    return [source for path, source in found.items() if path not in inputs]


def _list_candidates(folder: Path) -> Iterator[Path]:
    inner = [
        entry
        for entry in layout.list_folder(folder)
        if layout.is_folder(entry)
        and not (entry.is_symlink() or layout.is_litter(entry) or _NOT_TESTS.fullmatch(entry.name))
    ]
    for place in (folder, *inner):
        if not find_case_folders(place) or (place == folder and find_case_folders(place) != [place]):
            for suffix in _SUFFIXES:
                yield from list_files(place, f"*{suffix}")


def _read_file(path: Path, skill: Skill) -> Source:
    label = label_of(path, skill)
    try:
        document = _load(path)
        items = list_items(document) or [document]
        entries = [item for item in items if isinstance(item, dict)]
        if any(says_what_is_right(entry) and entry.keys() & PROMPT_KEYS for entry in entries):
            return read_evals(document, path, skill)
        if path.suffix.lower() == ".json" and read_any_triggers(path):
            return Source(label, ())
    except AuditError as error:
        if not _SOUNDS_LIKE_TESTS.search(f"{path.stem} {_peek(path)}"):
            return _name_as_data(label)
        return _name_unread(label, f"{str(error).removeprefix(f'{path}:').strip()} {_SET_ASIDE}")
    keys = {str(key) for entry in (document, *entries) if isinstance(entry, dict) for key in entry}
    if any(map(_SOUNDS_LIKE_TESTS.search, keys)):
        return _name_unread(
            label, f"its format is not one that is read from here. Try --suite FILE. {_SET_ASIDE}"
        )
    return _name_as_data(label)


def _peek(path: Path) -> str:
    try:
        return read_text(path)[:2000]
    except AuditError:
        return ""


def _name_as_data(label: str) -> Source:
    return Source(label, (), (f"{label}: not read, since it seems to hold no tests.",))


def _load(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        # Only the names of the columns are needed, to tell tests from data.
        return dict.fromkeys(re.split(r"[,;\t]", read_text(path).partition("\n")[0]))
    return load_json_lines(path) if suffix == ".jsonl" else load_json_or_yaml(path)


def _name_unread(label: str, reason: str) -> Source:
    return Source(label, (), unread=(NotRun(kind="unreadable", what=label, reason=reason, unit="file"),))
