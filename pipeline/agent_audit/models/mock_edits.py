"""The mock's reading of an edit: by its figures, quotations and negations."""

from collections.abc import Mapping
from typing import Any

from agent_audit.skill.edit_facts import plainly_differ
from agent_audit.text.phrases import is_negative


def read_edit(facts: Mapping[str, Any]) -> dict[str, Any]:
    was, now = facts["was"] or "", facts["now"] or ""
    same = not plainly_differ(was, now)
    is_rule = not facts.get("is_title") or is_negative(was) != is_negative(now)
    kinds = {
        name: "ban" if is_negative(words) else "order"
        for name, words in (("was_kind", was), ("now_kind", now))
    }
    return {"was_rule": is_rule, "is_rule": is_rule, "same_meaning": same, **kinds}
