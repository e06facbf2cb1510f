"""The mock's reading of an edit: by its figures, quotations and negations."""

from collections.abc import Mapping
from typing import Any

from agent_audit.skill.edit_facts import plainly_differ


def read_edit(facts: Mapping[str, Any]) -> dict[str, Any]:
    was, now = facts["was"] or "", facts["now"] or ""
    return {
        "was_rule": not was.startswith("#"),
        "is_rule": not now.startswith("#"),
        "same_meaning": not plainly_differ(was, now),
    }
