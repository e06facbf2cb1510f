"""Put another description in a skill's frontmatter, and change nothing else."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from agent_audit.errors import AuditError
from agent_audit.patches.changes import RefusedError, check_claims_stand, check_not_copied, is_editable
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.skill.frontmatter import find_key_line, split_frontmatter

MOST_CHARS = 1024


def check_description(skill: Skill, text: str, claims: Sequence[Claim], queries: Iterable[str]) -> Skill:
    """The skill with this description, unless it may not be tried."""
    text = " ".join(text.split())
    if not 0 < len(text) <= MOST_CHARS or re.search("[<>]", text) or not text.isprintable():
        raise RefusedError(
            f"a description has 1 to {MOST_CHARS:,} printable characters, and no angle brackets"
        )
    check_not_copied(skill, text, queries)
    patched = set_description(skill, text)
    check_claims_stand(skill, patched, claims)
    return patched


def set_description(skill: Skill, text: str) -> Skill:
    lines, key_line = skill.texts[skill.main.path].split("\n"), find_key_line(skill, "description")
    first = end = key_line - 1 if key_line > 1 else skill.body_line - 2
    for index in range(first, skill.body_line - 2):
        if index > first and lines[index][:1].strip():
            break
        end = index + 1 if lines[index].strip() else end
    for spelt in (text, json.dumps(text, ensure_ascii=False)) if is_editable(skill, skill.main.path) else ():
        whole = "\n".join([*lines[:first], f"description: {spelt}", *lines[end:]])
        with suppress(AuditError):
            front = split_frontmatter(whole, skill.path)
            as_meant = front is not None and front.values == {**skill.header, "description": text}
            if front and as_meant and not front.findings:
                patched = skill.with_texts({skill.main.path: whole})
                return replace(patched, description=text, header=front.values, body_line=front.body_line)
    raise RefusedError("the frontmatter cannot be rewritten safely")
