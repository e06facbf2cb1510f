"""Find a field that a check sets and its kind does not read. Ignored, it would leave a weaker check than was meant."""

from agent_audit.checks.patterns import PATTERN_KINDS
from agent_audit.records.suite import Check

_PHRASES = ("contains", "not_contains", "starts_with", "ends_with", "heading", "order")
_LENGTHS = ("word_count", "line_count")
_ON_TEXT = (*_PHRASES, *PATTERN_KINDS, *_LENGTHS, "json_schema", "language")
_COUNTED = ("contains", "heading", "matches", "count", *_LENGTHS, "file_written", "tool_used")
_READ_BY = {
    "min": _COUNTED,
    "max": _COUNTED,
    # Neither can change a length, so they are harmless there.
    "case_sensitive": (*_PHRASES, *PATTERN_KINDS, *_LENGTHS),
    "loose": (*_PHRASES, *PATTERN_KINDS, *_LENGTHS),
    "exact": (*_PHRASES, *PATTERN_KINDS, "json_schema", "file_written"),
    "flags": (*_PHRASES, *PATTERN_KINDS, "tool_used"),
    "javascript": (*PATTERN_KINDS, "tool_used"),
    "source": _ON_TEXT,
    "path": _ON_TEXT,
    "turn": (*_ON_TEXT, "tool_used", "tool_order"),
    "input_match": ("tool_used",),
    "succeeded": ("tool_used",),
    "created": ("file_written",),
}
# A check of one of these kinds is about that source already.
_OWN_SOURCES = {"file_written": "files", "tool_used": "tools", "tool_order": "tools", "command": "files"}


def find_unread_field(check: Check) -> str | None:
    for name, kinds in _READ_BY.items():
        value = getattr(check, name)
        is_implied = name == "source" and value == _OWN_SOURCES.get(check.kind)
        if check.kind not in kinds and value != Check.model_fields[name].default and not is_implied:
            return f'a {check.kind} check does not read "{name}"'
    if check.value and check.kind in (*_LENGTHS, "succeeds"):
        return f'a {check.kind} check does not read "value"'
    if check.path is not None and check.source != "files":
        return '"path" is read only with "source": "files"'
    if check.turn and check.source in ("files", "paths"):
        return 'files are read only at the end, so a check on them cannot name a "turn"'
    if check.exact and check.loose:
        return 'a check cannot be both "exact" and "loose"'
    if "y" in check.flags and not check.javascript:
        return 'the flag y is read only with "javascript": true'
    return None
