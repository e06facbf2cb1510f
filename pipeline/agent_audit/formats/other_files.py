"""Files among a skill's tests that no format claims by name. Each is run or named, and none is passed over."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.plugin_eval.cases import is_case_folder
from agent_audit.formats.skill_creator.evals import list_items, read_evals
from agent_audit.formats.skill_creator.trigger_set import read_any_triggers
from agent_audit.formats.source import Source, describe_error, label_of, list_files, name_unread
from agent_audit.formats.stray_keys import PROMPT_KEYS, holds_checks, says_what_is_right
from agent_audit.limits import MAX_FOLDER_DEPTH
from agent_audit.records.skill import Skill
from agent_audit.skill import layout
from agent_audit.text.data import load_json_lines, load_json_or_yaml, load_toml
from agent_audit.text.read import read_text

_LINES = (".jsonl", ".ndjson")
_SUFFIXES = (".json", ".jsonc", ".json5", *_LINES, ".yaml", ".yml", ".csv", ".tsv", ".toml", ".md")
NOT_TESTS = re.compile(
    r"(?i)files|fixtures?|inputs?|outputs?|data|mocks|runs|.*(?:results?|workspace)|iteration.*"
)
_SOUNDS_LIKE_TESTS = re.compile(r"(?i)prompt|assert|expect|grader|rubric|evals|tests|test_?cases|scenarios")
_LABEL = re.compile(r"(?m)^[ \t*|-]*+(#.{1,40}|[\w ]{1,30}+(?=\**:| *\|))")
_SET_ASIDE = "If it holds no tests, move it to a folder named files beside it."


def read_other_files(folder: Path, skill: Skill, known: Collection[Path]) -> list[Source]:
    """The files in and below `folder`, but for the `known` ones and the inputs of any case."""
    found = {path: read_stray_file(path, skill) for path in _list_candidates(folder) if path not in known}
    inputs = {skill.root / name for source in found.values() for case in source.cases for name in case.files}
    return [source for path, source in found.items() if path not in inputs]


def _list_candidates(folder: Path, depth: int = 0) -> Iterator[Path]:
    if is_case_folder(folder, depth) or depth > MAX_FOLDER_DEPTH:
        return
    files = list_files(folder, *(f"*{suffix}" for suffix in _SUFFIXES))
    yield from (file for file in files if _may_be_tests(file, depth))
    for entry in filter(layout.is_folder, layout.list_folder(folder)):
        if not (entry.is_symlink() or layout.is_litter(entry) or NOT_TESTS.fullmatch(entry.name)):
            yield from _list_candidates(entry, depth + 1)


def _may_be_tests(file: Path, depth: int) -> bool:
    """Markdown further down is more likely part of a sample project."""
    return file.suffix.lower() != ".md" or (depth < 2 and not layout.is_document(file))


def read_stray_file(path: Path, skill: Skill) -> Source:
    label = label_of(path, skill)
    try:
        document = load_any(path)
        items = list_items(document) or [document]
        entries = [item for item in items if isinstance(item, dict)]
        if any(says_what_is_right(entry) and entry.keys() & PROMPT_KEYS for entry in entries):
            return read_evals(document, path, skill)
        if path.suffix.lower() == ".json" and read_any_triggers(path):
            return Source(label, ())
    except AuditError as error:
        if not _SOUNDS_LIKE_TESTS.search(f"{path.stem} {_peek(path)}"):
            return _name_as_data(label)
        return _name_unread(label, f"{describe_error(error, path)} {_SET_ASIDE}")
    keys = {str(key) for entry in (document, *entries) if isinstance(entry, dict) for key in entry}
    if holds_checks(document) or any(map(_SOUNDS_LIKE_TESTS.search, keys)):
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


def load_any(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        # Only the names of the columns are needed, to tell tests from data.
        return dict.fromkeys(re.split(r"[,;\t]", read_text(path).partition("\n")[0]))
    if suffix == ".md":
        # Its headings and labels stand for keys.
        return dict.fromkeys(_LABEL.findall(read_text(path)))
    if suffix == ".toml":
        return load_toml(path)
    return load_json_lines(path) if suffix in _LINES else load_json_or_yaml(path)


def _name_unread(label: str, reason: str) -> Source:
    return Source(label, (), unread=(name_unread(label, reason),))
