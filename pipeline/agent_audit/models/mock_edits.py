"""The mock's reading of a commit: by its figures, quotations and negations."""

from collections.abc import Callable, Mapping
from typing import Any

from agent_audit.skill.edit_facts import plainly_differ
from agent_audit.skill.plain_changes import group_plainly, mention_plainly


def _group(facts: Mapping[str, Any]) -> dict[str, Any]:
    items = facts["items"]
    return group_plainly(
        items, facts["texts"], lambda index: not plainly_differ(items[index].was, items[index].now)
    )


def _find_mentions(facts: Mapping[str, Any]) -> dict[str, Any]:
    return mention_plainly(facts["intent"], [effect.edits for effect in facts["effects"]], facts["texts"])


SCRIPT: Mapping[str, Callable[[Mapping[str, Any]], dict[str, Any]]] = {
    "changes": _group,
    "intent": _find_mentions,
}
