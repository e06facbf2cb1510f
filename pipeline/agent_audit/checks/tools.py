"""Checks on the tools that a trial called."""

import json
from collections.abc import Sequence

import regex

from agent_audit.checks.decision import Decision, decide_count
from agent_audit.checks.patterns import REGEX_TIMEOUT_S, compile_pattern
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer, ToolCall
from agent_audit.text.phrases import shorten, shorten_start


def check_tools(check: Check, calls: Sequence[ToolCall]) -> Decision:
    names = [call.name for call in calls]
    used = f"(called: {shorten(', '.join(names), 120) or 'nothing'})"
    if isinstance(check.value, tuple):
        places = ([n for n, name in enumerate(names) if _is_named(name, wanted)] for wanted in check.value)
        firsts = [found[0] for found in places if found]
        in_order = len(firsts) == len(check.value) and firsts == sorted(firsts)
        return Decision(in_order, f"wanted {' before '.join(check.value)} {used}")
    own, matching, wanted = _sift(check, calls)
    how = {None: "", True: " successful", False: " failed"}[check.succeeded]
    counted = decide_count(check, len(wanted), f"matching{how} {check.value} call")
    cause = None if counted.passed else _explain(check, own, matching, wanted)
    return Decision(counted.passed, f"{counted.evidence}{cause or f' {used}'}")


def find_deciding_call(check: Check, answer: Answer) -> ToolCall | None:
    """The last call that a `tool_used` check counts."""
    turns = answer.turns[check.turn - 1 : check.turn] if check.turn else answer.turns
    calls = [step for turn in turns for step in turn if isinstance(step, ToolCall)]
    wanted = _sift(check, calls)[2] if check.kind == "tool_used" else []
    return wanted[-1] if wanted else None


def _sift(check: Check, calls: Sequence[ToolCall]) -> tuple[list[ToolCall], list[ToolCall], list[ToolCall]]:
    """The calls of the tool, those of them whose input matches, and those of these that ended as wanted."""
    own = [call for call in calls if _is_named(call.name, str(check.value))]
    matching = [call for call in own if _matches(check, call)]
    return own, matching, [call for call in matching if check.succeeded in (None, not call.failed)]


def show_input(call: ToolCall) -> str:
    """What the writer and the judge are shown of a call, and what `input_match` searches."""
    if call.name == "Bash" and isinstance(command := call.input.get("command"), str):
        # Without its description, which says what the agent meant to do and not what it did.
        return command
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else spell_input(value)}"
        for key, value in call.input.items()
    )


def may_spell_json(pattern: str) -> bool:
    """Other tools' suites, and our own older ones, have patterns that spell out JSON's quotes and escapes."""
    return '"' in pattern or "\\\\" in pattern


def _is_named(name: str, wanted: str) -> bool:
    """Skills also call an MCP tool Server:tool, or by its own name. A plugin puts its name before the server's."""
    if not name.startswith("mcp__"):
        return name == wanted
    server, _, tool = name.removeprefix("mcp__").partition("__")
    own = server.split("_", 2)[-1] if server.startswith("plugin_") else server
    return wanted in (name, tool, f"mcp__{own}__{tool}") or wanted.casefold() == f"{own}:{tool}".casefold()


def _matches(check: Check, call: ToolCall) -> bool:
    pattern = check.input_match or ""
    if check.javascript:
        # As JSON.stringify spells it.
        text = json.dumps(call.input, ensure_ascii=False, separators=(",", ":"))
        return bool(compile_pattern(pattern, check.flags, True).search(text, timeout=REGEX_TIMEOUT_S))
    texts = [show_input(call), *([spell_input(call.input)] if may_spell_json(pattern) else [])]
    return any(
        compile_pattern(pattern, check.flags + "m").search(text, timeout=REGEX_TIMEOUT_S) for text in texts
    )


def _explain(
    check: Check, own: Sequence[ToolCall], matching: Sequence[ToolCall], wanted: Sequence[ToolCall]
) -> str | None:
    """The call that comes closest to the cause of a failure."""
    if check.max is not None and len(wanted) > check.max:
        return f"; one is {_quote(wanted[-1])}"
    if other := next((call for call in reversed(matching) if call not in wanted), None):
        ending = f"failed: {shorten_start(other.result, 300)}" if other.failed else "succeeded"
        return f"; {_quote(other)} {ending}"
    if check.input_match and own and not matching:
        words = set(regex.findall(r"\w{2,}", regex.sub(r"\\\w", " ", check.input_match.lower())))
        nearest = max(reversed(own), key=lambda call: sum(word in show_input(call).lower() for word in words))
        return f"; nothing matches /{shorten(check.input_match, 120)}/, and the nearest is {_quote(nearest)}"
    return None


def _quote(call: ToolCall) -> str:
    return f"`{shorten(show_input(call), 200)}`"


def spell_input(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
