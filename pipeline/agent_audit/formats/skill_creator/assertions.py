"""The ways in which `evals.json` files spell an assertion."""

import json
import re
from typing import Any

from agent_audit.formats.source import as_list, build_checked, build_unsupported
from agent_audit.formats.stray_keys import is_note
from agent_audit.records.suite import Assertion

_PROSE_KEYS = ("text", "assertion", "criterion", "criteria", "rubric", "check", "description", "expectation")
_LABEL_KEYS = ("id", "name", "type", "kind", "category", "tags", "metadata")
_WEIGHT_KEYS = ("weight", "severity", "priority", "required", "critical")
_RESULT_KEYS = ("passed", "evidence", "human_review", "note", "notes", "reason", "rationale")
_OPERAND_KEYS = ("pattern", "regex", "value", "values", "expected", "substring", "needle")
_OPTION_KEYS = ("flags", "case_sensitive", "ignore_case")
_JUDGED = ("llm", "llm_judge", "judge", "llm_rubric", "rubric")
_PATTERNS = ("regex", "matches", "match", "pattern", "content_regex")
_NOT_PATTERNS = ("not_regex", "regex_not", "not_matches", "must_not_match")
_PRESENT = ("content", "contains", "icontains", "includes", "must", "must_contain", "must_include")
_ABSENT = ("must_not", "not_contains", "not_icontains", "must_not_contain", "must_not_include", "excludes")
_MECHANICAL = {*_PATTERNS, *_NOT_PATTERNS, *_PRESENT, *_ABSENT, "starts_with", "ends_with"} - {
    "content",
    "must",
    "must_not",
}
_BANS = re.compile(r"(?:^|_)(?:not?|never|negative|absent|absence|avoid|forbidden|anti)(?:_|$)")
_PATTERN_MARKS = re.compile(r"\(\?|\||\\.|\.[*+]|\[.+\]|\w\?\w|\{\d|^\^|\$$")


def read_assertion(item: Any) -> list[Assertion]:
    """Prose goes to the judge and a pattern to code. Any other shape is kept, marked unsupported."""
    if isinstance(item, str) and item.strip():
        return [Assertion(text=item.strip())]
    if not isinstance(item, dict):
        return [_report_unknown(item, "")]
    kind = _read_text(item, ("type", "kind")).lower().replace("-", "_")
    # If a type that code decides has no other operand, its "text" is what to look for.
    if kind in _MECHANICAL and "text" in item and all(item.get(key) is None for key in _OPERAND_KEYS):
        item = {key: value for key, value in item.items() if key != "text"} | {"value": item["text"]}
    prose = _read_text(item, _PROSE_KEYS)
    known = {*_PROSE_KEYS, *_LABEL_KEYS, *_WEIGHT_KEYS, *_RESULT_KEYS, *_OPERAND_KEYS, *_OPTION_KEYS}
    if _may_change_meaning(item, known):
        return [_report_unknown(item, kind)]
    if isinstance(check := item.get("check"), dict):
        return [build_checked(prose or _show(check), **{key: check[key] for key in check if key != "text"})]
    operands = [key for key in _OPERAND_KEYS if item.get(key) is not None]
    if kind in _JUDGED and (criteria := _read_text(item, (*_PROSE_KEYS, "value", "prompt"))):
        return [Assertion(text=criteria)]
    if len(operands) == 1 and item.keys() <= known:
        return _read_mechanical(item, kind, operands[0], prose) or [_report_unknown(item, kind)]
    # Without a type, further keys are labels; with one, they may be the settings of some program.
    if not prose or operands or (kind and not item.keys() <= known):
        return [_report_unknown(item, kind)]
    if kind in (*_ABSENT, *_NOT_PATTERNS) or _BANS.search(kind):
        return [forbid(prose)]
    return [Assertion(text=prose, human_review=item.get("human_review") is True)]


def forbid(prose: str) -> Assertion:
    """Authors list the deed, or a rule against it. The judge tells which, in any language."""
    return Assertion(text=f"The reply does not say or do what this entry in a list of bans forbids: {prose}")


def _may_change_meaning(item: dict[str, Any], known: set[str]) -> bool:
    """An unknown key with words or a number in it is a label. A switch or a list may reverse or add a check."""
    extra = {key: value for key, value in item.items() if key not in known and not is_note(key)}
    return any(key in _MECHANICAL or isinstance(value, bool | list | dict) for key, value in extra.items())


def _read_mechanical(item: dict[str, Any], kind: str, key: str, prose: str) -> list[Assertion]:
    is_pattern = key in ("pattern", "regex") or kind in (*_PATTERNS, *_NOT_PATTERNS)
    # Repositories that use the type "content" search for its value as a pattern, and others as plain text.
    if kind == "content" and not is_pattern and any(map(_PATTERN_MARKS.search, map(str, as_list(item[key])))):
        is_pattern = True
    if kind in (*_ABSENT, *_NOT_PATTERNS):
        check, wording = ("not_matches", "Does not match") if is_pattern else ("not_contains", "Lacks")
    elif kind in (*_PRESENT, *_PATTERNS) or (not kind and is_pattern):
        check, wording = ("matches", "Matches") if is_pattern else ("contains", "Contains")
    elif kind in ("starts_with", "ends_with") and not is_pattern:
        check, wording = kind, kind.replace("_", " ").capitalize()
    else:
        return []
    any_case = "icontains" in kind or item.get("case_sensitive") is False or item.get("ignore_case") is True
    flags = str(item.get("flags") or "")
    options: dict[str, Any] = (
        {"flags": flags + "i" * (any_case and "i" not in flags)}
        if is_pattern
        else {"case_sensitive": not any_case and "i" not in flags}
    )
    values = as_list(item[key])
    assertions = []
    for value in values:
        operand = str(value) if type(value) is int else value
        generic = f"{wording} /{operand}/" if is_pattern else f'{wording} "{operand}"'
        text = prose if prose and len(values) == 1 else generic
        assertions.append(build_checked(text, kind=check, value=operand, **options))
    return assertions


def _read_text(item: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((text for key in keys if isinstance(item.get(key), str) and (text := item[key].strip())), "")


def _report_unknown(item: Any, kind: str) -> Assertion:
    what = f"the type {kind!r} in this shape" if kind else "its shape"
    return build_unsupported(
        _show(item), f'{what} is unknown. Write it as a sentence, or as {{"type": "regex", "pattern": ...}}.'
    )


def _show(item: Any) -> str:
    return json.dumps(item, ensure_ascii=False)[:300]
