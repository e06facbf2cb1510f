"""The graders of `claude plugin eval`, as assertions."""

import re
from collections.abc import Mapping
from typing import Any

from agent_audit.formats.source import UnsupportedError, build_checked, build_unsupported
from agent_audit.records.not_run import NOT_A_TRIGGER_TEST
from agent_audit.records.suite import Assertion

_COMMON_KEYS = {"type", "name", "weight", "arm", "description"}
_OWN_KEYS = {
    "regex": {"pattern", "flags", "match", "target"},
    "tool_used": {"tool", "input_match", "min", "max"},
    "tool_order": {"before", "after"},
    "file_exists": {"path", "exists"},
    "llm": {"criteria", "focus"},
}


def read_grader(grader: Any, name: str, setup: str) -> Assertion:
    """`setup` is the case's scaffold script, or empty."""
    if not isinstance(grader, dict):
        return build_unsupported(name, "it is not a map. Give it a type and that type's options.")
    name = str(grader.get("name") or name)
    try:
        assertion = _translate(grader, name, setup)
    except UnsupportedError as error:
        assertion = build_unsupported(name, str(error))
    return assertion.model_copy(update={"skill_arm_only": grader.get("arm") == "with-only"})


def _translate(grader: Mapping[str, Any], name: str, setup: str) -> Assertion:
    kind = str(grader.get("type")).lower()
    if kind == "baseline":
        raise UnsupportedError("a baseline grader compares with a saved transcript. Use an llm grader.")
    if kind not in _OWN_KEYS:
        raise UnsupportedError(f"the grader type {kind!r} is unknown. Use one of {', '.join(_OWN_KEYS)}.")
    if unknown := sorted(grader.keys() - _COMMON_KEYS - _OWN_KEYS[kind]):
        raise UnsupportedError(f"a {kind} grader has no option {unknown[0]!r}. Remove or correct it.")
    if kind == "regex":
        return _read_regex(grader, name, setup)
    if kind == "llm":
        return _read_llm(grader, setup)
    if kind == "tool_order":
        before, after = (_read_tool(grader.get(key)) for key in ("before", "after"))
        return build_checked(f"{name}: uses {before} before {after}", kind=kind, value=(before, after))
    if kind == "tool_used":
        tool = _read_tool(grader.get("tool"))
        limits = {key: grader.get(key) for key in ("min", "max", "input_match")}
        if limits["min"] is None and limits["max"]:
            limits["min"] = 1
        verb = "never uses" if limits["max"] == 0 else "uses"
        return build_checked(f"{name}: {verb} {tool}", kind=kind, value=tool, javascript=True, **limits)
    exists, path = grader.get("exists", True), grader.get("path")
    if not isinstance(exists, bool):
        raise UnsupportedError("`exists` is neither true nor false. Correct it.")
    text = f"{name}: writes {'a' if exists else 'no'} file matching {path}"
    return build_checked(
        text, kind="file_written", value=path, created=True, exact=True, max=None if exists else 0
    )


def _read_tool(tool: Any) -> str:
    is_narrowed = isinstance(tool, dict) and tool.get("input_match")
    tool = tool.get("tool") if isinstance(tool, dict) else tool
    if tool == "Skill":
        raise UnsupportedError(NOT_A_TRIGGER_TEST)
    if is_narrowed:
        raise UnsupportedError("order is checked by tool name only. Use an llm grader for input_match.")
    if not isinstance(tool, str) or not tool:
        raise UnsupportedError("it names no tool. Add the tool's name.")
    return tool


def _read_regex(grader: Mapping[str, Any], name: str, setup: str) -> Assertion:
    pattern, match = grader.get("pattern"), str(grader.get("match", "contains"))
    if type(pattern) not in (str, int, float):
        raise UnsupportedError("its pattern is missing or is not text. Put it in quotes.")
    pattern = str(pattern)
    place, path = _read_place(grader.get("target"), setup)
    if place == "trace" and '"' in pattern:
        raise UnsupportedError("it depends on the JSON of Claude Code's transcript. Use a tool_used grader.")
    fields: dict[str, Any] = {
        "value": pattern,
        "flags": grader.get("flags") or "",
        "javascript": True,
        "source": "paths" if place == "files" and path is None else "final" if place == "reply" else place,
        "path": path,
    }
    if count := re.fullmatch(r"count: ?([0-9]{1,9})", match):
        fields |= {"kind": "count", "min": int(count[1]), "max": int(count[1])}
        wording = f"has exactly {count[1]} of"
    elif match in ("contains", "not_contains"):
        fields["kind"], wording = ("matches", "matches") if match == "contains" else ("not_matches", "lacks")
    else:
        raise UnsupportedError(f"match {match!r} is unknown. Use contains, not_contains or count:N.")
    return build_checked(
        f"{name}: {path or f'the {place}'.replace('mcp', 'log of MCP calls')} {wording} /{pattern}/", **fields
    )


def _read_llm(grader: Mapping[str, Any], setup: str) -> Assertion:
    criteria = grader.get("criteria")
    if not isinstance(criteria, str) or not criteria.strip():
        raise UnsupportedError("it has no criteria. Write them as the file's body.")
    place, path = _read_place(grader.get("focus"), setup)
    places = {"files": "Of the files written: ", "mcp": "Of the MCP calls: "}
    about = f"In the file {path}: " if path else places.get(place, "")
    return Assertion(text=about + criteria.strip())


def _read_place(target: Any, setup: str) -> tuple[str, str | None]:
    if target in (None, "last_message"):
        return "reply", None
    if target == "mock_calls":
        return "mcp", None
    if target in ("trace", "files"):
        return target, None
    if isinstance(target, dict) and target.get("source") == "file" and isinstance(target.get("path"), str):
        path = target["path"].removeprefix("./")
        if path.rpartition("/")[2] in setup:
            raise UnsupportedError(
                f"the scaffold script makes {path}, and a file left unchanged is not captured. "
                "Use a tool_used grader on Edit or Write."
            )
        return "files", path
    raise UnsupportedError(
        f"{target!r} is not captured here. Use last_message, trace, mock_calls, files or one file."
    )
