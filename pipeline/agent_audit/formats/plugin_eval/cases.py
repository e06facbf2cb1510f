"""`claude plugin eval` case folders: `prompt.md`, `case.yaml` or both, with `graders/*.md`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats import source
from agent_audit.formats.case_files import find_case_files
from agent_audit.formats.plugin_eval.graders import read_grader
from agent_audit.formats.plugin_eval.mocks import Mocks, read_mocks
from agent_audit.formats.plugin_eval.pages import read_page
from agent_audit.formats.source import Source, UnsupportedError
from agent_audit.formats.stray_keys import find_stray_checks
from agent_audit.limits import MAX_FOLDER_DEPTH
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.skill import layout
from agent_audit.skill.manifest import read_manifest
from agent_audit.text.data import load_yaml
from agent_audit.text.phrases import encodable
from agent_audit.text.read import read_text

CASE_FILES = ("prompt.md", "case.yaml", "case.yml")

_NOT_CASES = ("results", "mocks", "files", "fixtures")
# A trial without these would answer a different question from the one the author asked.
_CHANGES_THE_TRIAL = ("history_file", "append_system_prompt", "env")
_SET_BY_OUR_FLAGS = ("runs", "model", "max_turns", "timeout_seconds", "allowed_tools", "disallowed_tools")
_READ_KEYS = ("graders", "expected_outcome", "execution", "context")
_READS_BESIDE_ITSELF = re.compile(r"BASH_SOURCE|dirname\s+(?:--\s+)?\"?\$\{?0|\$\{0%")
_LEFT_OUT = "cases of the plugin that do not name this skill are left out."


def find_case_folders(folder: Path, depth: int = 0) -> list[Path]:
    """The case folders at or below `folder`, which need not exist."""
    if not layout.is_folder(folder) or depth > MAX_FOLDER_DEPTH:
        return []
    if is_case_folder(folder, depth):
        return [folder]
    return [
        found
        for entry in layout.list_folder(folder)
        if entry.name not in _NOT_CASES and not layout.is_litter(entry) and not entry.is_symlink()
        for found in find_case_folders(entry, depth + 1)
    ]


def is_case_folder(folder: Path, depth: int) -> bool:
    """`depth` counts from the folder of all the tests, where graders may be shared and make no case."""
    return any(
        one.name in CASE_FILES or (depth and one.name == "graders") for one in layout.list_folder(folder)
    )


def read_case_folders(
    folders: Sequence[Path], root: Path, skill: Skill, *, only_named: bool = False, has_others: bool = False
) -> Source:
    """The cases under `root`. With `only_named`, just those whose prompt, tags or graders name the skill.

    With `has_others`, cases that do not name it have been left out of `folders` already.
    """
    source.check_case_count(len(folders), root)
    notes = [_LEFT_OUT] * has_others
    plugin = read_manifest(root.parent, skill.root)

    def read(folder: Path) -> list[Case]:
        settings, graders = _read_settings(folder)
        name = rf"(?<![\w-]){re.escape(skill.name)}(?![\w-])"
        if only_named and not re.search(name, describe_mentions(folder, root)):
            notes.append(_LEFT_OUT)
            return []
        unused = [key for key in _SET_BY_OUR_FLAGS if key in settings]
        notes.extend(f"`{key}` is not used; the command line and the skill decide it." for key in unused)
        mocks = read_mocks(folder, root, plugin)
        notes.extend(mocks.notes)
        return [_build_case(folder, root, settings, graders, skill, mocks)]

    found = source.read_each(folders, read, skill)
    shown = root if list(folders) == [root] else root / "*"
    return source.gather(source.label_of(shown, skill) + "/", found, notes)


def describe_mentions(folder: Path, root: Path) -> str:
    """All the places in which a case can name its skill, as one text."""
    settings, graders = _read_settings(folder)
    return repr([settings.get("prompt"), settings.get("tags"), folder.relative_to(root), graders])


def _read_settings(folder: Path) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    """The case's settings as one flat map, in which prompt.md wins, and its graders by name."""
    settings: dict[str, Any] = {}
    present = {entry.name for entry in layout.list_folder(folder)}
    for path in (folder / name for name in CASE_FILES[1:] if name in present):
        document = load_yaml(source.require_inside(path, folder)) or {}
        parts = [document]
        if isinstance(document, dict):
            parts += [document.get(key) or {} for key in ("execution", "context")]
        for part in parts:
            if not isinstance(part, dict):
                raise AuditError(f"{path}: unknown shape. The file, `execution` and `context` must be maps.")
            settings |= part
    if "prompt.md" in present:
        header, body = read_page(source.require_inside(folder / "prompt.md", folder))
        settings |= header | ({"prompt": body} if body else {})
    listed = source.as_list(settings.get("graders") or None)
    graders = [(f"grader {number}", grader) for number, grader in enumerate(listed, 1)]
    if "graders" in present:
        for path in source.list_files(source.require_inside(folder / "graders", folder), "*.md"):
            header, body = read_page(path)
            if header or not path.name.lower().startswith("readme"):
                key = {"llm": "criteria", "regex": "pattern"}.get(str(header.get("type")).lower())
                graders.append((path.stem, ({key: body} if key and body else {}) | header))
    return settings, graders


def _build_case(
    folder: Path,
    root: Path,
    settings: dict[str, Any],
    graders: list[tuple[str, Any]],
    skill: Skill,
    mocks: Mocks,
) -> Case:
    prompt = settings.get("prompt")
    if not isinstance(prompt, str) or not prompt.strip():
        raise AuditError(f"{folder}: no prompt. Write it in prompt.md, or as execution.prompt in case.yaml.")
    obstacles = [
        f"it sets {key}, which a trial cannot be given. Put what matters in the prompt."
        for key in _CHANGES_THE_TRIAL
        if settings.get(key)
    ]
    setup, files = "", tuple[str, ...]()
    try:
        setup = _read_scaffold(settings.get("scaffold_script"), folder, root)
        case_file = next(folder / name for name in CASE_FILES if layout.is_file(folder / name))
        files = _find_added(settings.get("add_dirs"), case_file, skill)
    except UnsupportedError as error:
        obstacles.append(str(error))
    expected = str(settings.get("expected_outcome") or "")
    assertions = tuple(read_grader(grader, name, setup) for name, grader in graders) or (
        source.build_unsupported(expected or "The reply is right", "the case has no grader. Add one."),
    )
    assertions += tuple(mocks.guards)
    assertions += tuple(
        source.build_unsupported(name, "graders are read from `graders:` and graders/*.md. Move it there.")
        for name in (*find_stray_checks(settings, _READ_KEYS), *_list_stray_graders(folder))
    )
    return Case(
        id=str(settings.get("name") or folder.name),
        prompt=prompt.strip(),
        expected_output=expected,
        assertions=source.block(assertions, obstacles[0]) if obstacles else assertions,
        files=files,
        setup=setup or None,
        mcp=mocks.servers,
    )


def _list_stray_graders(folder: Path) -> list[str]:
    pages = sorted(
        {*folder.glob("grader/*.md"), *folder.glob("graders/*/*.md"), *folder.glob("graders/*.y*ml")}
    )
    return [encodable(page.relative_to(folder).as_posix()) for page in pages if not layout.is_litter(page)]


def _find_added(listed: Any, case_file: Path, skill: Skill) -> tuple[str, ...]:
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        # These paths start at the case's folder, so they are rebased in case the skill has the same name.
        listed = [source.label_of(case_file.parent / name, skill) for name in listed]
    files = find_case_files(listed, case_file, skill)
    if any("/graders/" in name or name.rpartition("/")[2] in CASE_FILES for name in files):
        raise UnsupportedError(
            "add_dirs takes in the tests themselves. Name a folder that holds only inputs."
        )
    return files


def _read_scaffold(script: Any, folder: Path, root: Path) -> str:
    if not script:
        return ""
    path = folder / str(script)
    if layout.is_file(path):
        if not layout.real_path(path).is_relative_to(layout.real_path(root)):
            raise UnsupportedError(f"its scaffold script {script} is outside the tests. Move it to the case.")
        text = read_text(path)
    elif isinstance(script, str) and len(script.split()) > 1:
        text = script
    else:
        raise UnsupportedError(f"its scaffold script {script} is missing. Add it to the case's folder.")
    if _READS_BESIDE_ITSELF.search(text):
        raise UnsupportedError(
            "its scaffold script reads files beside itself, which the sandbox hides. Have it write them."
        )
    return text
