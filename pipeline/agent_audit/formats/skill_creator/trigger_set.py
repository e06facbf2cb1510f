"""Trigger sets: messages that should, or should not, make a model load the skill."""

from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.formats.skill_creator.evals import list_items
from agent_audit.formats.source import check_case_count
from agent_audit.formats.stray_keys import PROMPT_KEYS
from agent_audit.records.summary import TriggerQuery
from agent_audit.text.data import load_json

_LIST_KEYS = ("queries", "evals", "triggers", "cases", "tests")
_SHAPE = '[{"query": "...", "should_trigger": true}]'


def read_trigger_set(path: Path) -> list[TriggerQuery]:
    """The queries in a file that must hold some."""
    queries = _read_queries(load_json(path), path)
    if not queries:
        raise AuditError(f"{path}: no trigger queries. Write them as {_SHAPE}.")
    return queries


def read_any_triggers(path: Path) -> list[TriggerQuery]:
    """The queries in a file that may be about something else, such as a case's input."""
    try:
        document = load_json(path)
    except AuditError:
        if "trigger" in path.name.lower():
            raise
        return []
    return _read_queries(document, path)


def _read_queries(document: Any, path: Path) -> list[TriggerQuery]:
    items = list_items(document, _LIST_KEYS) or []
    check_case_count(len(items), path)
    labelled = [isinstance(item, dict) and "should_trigger" in item for item in items]
    if not any(labelled):
        return []
    queries = []
    for number, (item, is_labelled) in enumerate(zip(items, labelled, strict=True), 1):
        # If the file is not named as a trigger set, an entry without the label is skipped, since it is a case.
        if not is_labelled and "trigger" not in path.name.lower():
            continue
        text = next((item[key] for key in PROMPT_KEYS if item.get(key)), None) if is_labelled else None
        if not isinstance(text, str) or not isinstance(item["should_trigger"], bool):
            raise AuditError(f"{path}: entry {number} needs a text and true or false, as in {_SHAPE}.")
        queries.append(TriggerQuery(query=text, should_trigger=item["should_trigger"]))
    return queries
