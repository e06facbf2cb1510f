"""Per-category task files: a YAML list of `id`, `description` and `prompt`, with no expectations."""

import os
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.source import Source, build_source, check_case_count, require_inside
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.skill import layout
from agent_audit.text.data import load_yaml

_SUFFIXES = (".yaml", ".yml")
_KEYS = ("id", "description", "prompt")
# A list whose entries have one of these is another tool's test file.
_EXPECTATIONS = ("assert", "assertions", "expectations", "expected_output", "expected_behavior", "files")


def is_task_yaml(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES:
        return False
    try:
        raw = load_yaml(path)
    except AuditError:
        return False
    entries = [entry for entry in raw if isinstance(entry, dict)] if isinstance(raw, list) else []
    return any("prompt" in entry for entry in entries) and not any(
        key in entry for entry in entries for key in _EXPECTATIONS
    )


def find_category_tasks(skill: Skill) -> Source | None:
    """The tasks in the collection's `evals/tasks/CATEGORY.yaml`, where the category is a folder above the agent."""
    if skill.kind != "agent":
        return None
    for collection, path in list_category_files(skill.path):
        if os.path.lexists(path):
            return read_task_yaml(require_inside(path, collection), path.relative_to(collection).as_posix())
    return None


def list_category_files(agent: Path) -> list[tuple[Path, Path]]:
    """Where an agent file's tasks may be, narrowest category first, each after its collection's folder."""
    places: list[tuple[Path, Path]] = []
    for collection in agent.parents:
        parts = agent.parent.relative_to(collection).parts
        for depth in range(len(parts), 0, -1):
            for name in dict.fromkeys(("/".join(parts[:depth]), parts[depth - 1])):
                places += [(collection, collection / "evals" / "tasks" / (name + end)) for end in _SUFFIXES]
        if os.path.lexists(collection / ".git") or (parts and layout.is_folder(collection / "evals/tasks")):
            break
    return places


def read_task_yaml(path: Path, label: str = "") -> Source:
    """`label` names the source, and is the file's name unless given."""
    raw = load_yaml(path)
    if not isinstance(raw, list) or not raw:
        raise AuditError(
            f"{path}: not a list of tasks. Start each task with `- id:` and give it a `prompt:`."
        )
    check_case_count(len(raw), path)
    cases = [_read_task(entry, number, path) for number, entry in enumerate(raw, 1)]
    unread = dict.fromkeys(key for entry in raw for key in entry if key not in _KEYS)
    return build_source(label or path.name, cases, [f"the key {key} is not read." for key in unread])


def _read_task(entry: Any, number: int, path: Path) -> Case:
    prompt = entry.get("prompt") if isinstance(entry, dict) else None
    if not isinstance(prompt, str) or not prompt.strip():
        raise AuditError(
            f"{path}: task {number} has no prompt. Add `prompt:` with the user's message as text."
        )
    name = entry.get("id")
    if isinstance(name, dict | list):
        raise AuditError(f"{path}: task {number} has an id that is not text. Give it a short name.")
    fields = {"id": f"task-{number}" if name in (None, "") else str(name), "prompt": prompt.strip()}
    described = {"description": str(entry["description"])} if entry.get("description") else {}
    return Case.model_validate(fields | described | {"protocol": "rubric"})
