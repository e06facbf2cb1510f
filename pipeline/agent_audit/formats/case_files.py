"""Finds the input files that an imported case lists."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from agent_audit.errors import AuditError
from agent_audit.formats.source import UnsupportedError
from agent_audit.limits import MAX_FOLDER_DEPTH, MAX_SKILL_FILES
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.skill import layout

_TEXT_KEYS = ("content", "contents", "text")


def find_case_files(listed: Any, tests_file: Path, skill: Skill) -> tuple[str, ...]:
    """The files, relative to the skill, that `listed` names. A folder stands for the files in it."""
    names = [listed] if isinstance(listed, str) and listed else listed or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UnsupportedError("its input files are not a list of paths. List paths relative to the skill.")
    found: dict[str, None] = {}
    for name in names:
        for file in _expand(_locate(name, tests_file, skill)):
            shown = file.relative_to(skill.root).as_posix()
            _check_allowed(file, shown, tests_file, skill)
            found[shown] = None
            if len(found) > MAX_SKILL_FILES:
                raise UnsupportedError(f"it has over {MAX_SKILL_FILES:,} input files. List fewer.")
    return tuple(found)


def split_inline_files(listed: list[Any]) -> tuple[list[Any], dict[str, str]]:
    """The paths among a case's files, and the text of those given as `{path, content}` or `{name: text}`."""
    paths, texts = [], dict[str, Any]()
    for entry in listed:
        if not isinstance(entry, dict):
            paths.append(entry)
        elif (key := next((key for key in ("path", "name", "filename") if key in entry), None)) is None:
            texts |= entry
        elif not entry.keys() <= {key, *_TEXT_KEYS, "description"}:
            raise UnsupportedError(
                f"its input file {entry[key]} has unknown keys. Give only path and content."
            )
        elif given := [entry[name] for name in _TEXT_KEYS if name in entry]:
            texts[str(entry[key])] = given[0]
        else:
            paths.append(entry[key])
    try:
        return paths, Case(id=0, inputs=texts).inputs
    except ValidationError as error:
        raise UnsupportedError("each input file needs a relative path, and text as its content.") from error


def _locate(name: str, tests_file: Path, skill: Skill) -> Path:
    written = PureWindowsPath(name)
    if written.anchor or name.startswith("~"):
        raise UnsupportedError(f"its input file {name} has an absolute path. Make it relative to the skill.")
    # Authors also write paths from the tests' folder, or from the folder above the skill.
    for base in (skill.root, tests_file.parent, skill.root.parent):
        path = base.joinpath(*written.parts)
        if not written.parts or not (layout.is_file(path) or layout.is_folder(path)):
            continue
        folder = layout.real_path(path.parent)
        if skill.root in layout.real_path(path).parents and folder.is_relative_to(skill.root):
            return layout.real_path(path) if path.name == ".." else folder / path.name
        raise UnsupportedError(f"its input file {name} is not inside the skill. Copy it to evals/files/.")
    raise UnsupportedError(f"its input file {name} is missing. Add it, or correct the path.")


def _expand(path: Path, depth: int = 0) -> Iterator[Path]:
    if not layout.is_folder(path):
        yield path
        return
    if depth >= MAX_FOLDER_DEPTH or (depth and path.is_symlink()):
        raise UnsupportedError(f"its input folder {path.name} is a link or nests too deep. List its files.")
    try:
        entries = layout.list_folder(path)
    except AuditError as error:
        raise UnsupportedError(str(error)) from error
    for entry in entries:
        if not layout.is_litter(entry):
            yield from _expand(entry, depth + 1)


def _check_allowed(file: Path, shown: str, tests_file: Path, skill: Skill) -> None:
    if not layout.is_file(file):
        raise UnsupportedError(f"its input file {shown} is missing or not a regular file. Replace it.")
    real = layout.real_path(file)
    if skill.root not in real.parents:
        raise UnsupportedError(f"its input file {shown} is not inside the skill. Copy it to evals/files/.")
    steps = [step for step in (real, *real.parents) if skill.root in step.parents]
    among_tests = steps[-1].name.lower() in ("evals", "evaluations")
    is_private = not among_tests and any(
        layout.is_secret(step) or layout.is_litter(step) or layout.is_test_or_run(step, skill.root)
        for step in steps
    )
    if is_private or real in (layout.real_path(skill.path), layout.real_path(tests_file)):
        raise UnsupportedError(
            f"its input file {shown} is the skill itself, its tests, its results or a secret, "
            "which no trial may be handed. Put a sample in evals/files/."
        )
