"""The suite's `$assertions_doc`: rules for whoever writes its assertions."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

_NUMBER_WORDS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8}
_NUMBER = rf"(\d+|{'|'.join(_NUMBER_WORDS)})"
_COUNT = re.compile(
    rf"(?i)(at most|up to|no more than|at least)?\s*\b{_NUMBER}(?:\s*(?:-|–|to|or|and)\s*{_NUMBER})?\b"
    r"(?: \w+){0,2} (?:assertions?|per (?:case|eval))"
)
_USUAL_COUNT = (3, 5)


def default_assertions_doc() -> dict[str, Any]:
    return dict(json.loads((files("agent_audit") / "prompts" / "assertions_doc.json").read_bytes()))


@dataclass(frozen=True)
class AssertionRules:
    """`changed` is true when a person's rules differ from ours, and so outrank what code would propose."""

    text: str
    changed: bool
    least: int
    most: int
    evidence_rule: str | None

    @classmethod
    def read(cls, doc: object) -> "AssertionRules":
        default = default_assertions_doc()
        doc = doc or default
        entries = doc if isinstance(doc, dict) else {"rule": doc}
        lines = {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in entries.items()
        }
        evidence_rule = lines.get("evidence_rule")
        return cls(
            "\n".join(f"{key}: {line}" for key, line in lines.items()),
            doc != default,
            *_read_count(lines.get("rule", "")),
            None if evidence_rule == default["evidence_rule"] else evidence_rule,
        )


def _read_count(rule: str) -> tuple[int, int]:
    match = _COUNT.search(rule)
    if match is None:
        return _USUAL_COUNT
    first, last = (
        min(20, max(1, _NUMBER_WORDS.get(word.lower()) or int(word)))
        for word in (match[2], match[3] or match[2])
    )
    if match[1] is None:
        return min(first, last), max(first, last)
    if match[1].lower() == "at least":
        return first, max(first, _USUAL_COUNT[1])
    return min(_USUAL_COUNT[0], last), last
