"""Decide an assertion in code."""

import json
from dataclasses import replace

import regex

from agent_audit.checks.decision import Decision, describe_range
from agent_audit.checks.fields import find_unread_field
from agent_audit.checks.files import check_files, doubt_unread, read_matching
from agent_audit.checks.language import check_language
from agent_audit.checks.patterns import PATTERN_KINDS, REGEX_TIMEOUT_S, find_pattern_problem
from agent_audit.checks.text import check_text
from agent_audit.checks.tools import check_tools, may_spell_json, show_input, spell_input
from agent_audit.records.suite import Check
from agent_audit.records.trial import Answer, Said, ToolCall

__all__ = ["Decision", "describe_check", "find_flaw", "needs_tools", "run_check"]


def run_check(check: Check, answer: Answer) -> Decision:
    if check.turn is None:
        return _decide(check, answer)
    if not answer.in_order and answer.tool_calls and (needs_tools(check) or check.source == "trace"):
        return Decision(None, "this trial was saved without the turns of its tool calls. Run it again.")
    turns = answer.turns
    decision = _decide(check, Answer().with_steps(turns[check.turn - 1] if check.turn <= len(turns) else ()))
    if check.turn > len(turns):
        # A ban is not kept by a turn that never came.
        return Decision(None if decision.passed else False, f"the conversation ended in turn {len(turns)}")
    return replace(decision, evidence=f"in turn {check.turn}: {decision.evidence}")


def _decide(check: Check, answer: Answer) -> Decision:
    try:
        if check.kind == "file_written":
            return check_files(check, answer)
        if check.kind in ("tool_used", "tool_order"):
            return check_tools(check, answer.tool_calls)
        if check.kind == "command":
            return Decision(None, "a command check needs the folder of an agent's trial")
        return doubt_unread(check, answer, _check_source(check, answer))
    except TimeoutError:
        return Decision(
            None, f"the pattern or schema ran for over {REGEX_TIMEOUT_S:g} s and was stopped. Simplify it."
        )
    except regex.error as error:
        return Decision(None, f"the pattern is not a valid regular expression: {error}")


def find_flaw(check: Check) -> str | None:
    """Say why the check can never be carried out as written, if so."""
    if unread := find_unread_field(check):
        return unread
    own = str(check.value) if check.kind in PATTERN_KINDS else None
    for pattern in filter(None, (own, check.input_match)):
        if problem := find_pattern_problem(pattern, check.flags, check.javascript):
            return f"its regular expression {problem}"
    if isinstance(check.value, dict):
        from agent_audit.checks.json_schema import find_schema_flaw

        return find_schema_flaw(check.value)
    return None


def needs_tools(check: Check) -> bool:
    kinds = ("file_written", "tool_used", "tool_order", "command")
    return check.kind in kinds or check.source in ("files", "paths", "tools", "mcp")


def _check_source(check: Check, answer: Answer) -> Decision:
    """Tool calls are read as the writer and the judge see them. `claude plugin eval` reads them as JSON."""
    decision = _check_text(check, _read_source(check, answer, as_json=check.javascript))
    if check.source in ("tools", "trace") and decision.quote is None and may_spell_json(str(check.value)):
        in_json = _check_text(check, _read_source(check, answer, as_json=True))
        return decision if in_json.quote is None else in_json
    return decision


def _read_source(check: Check, answer: Answer, *, as_json: bool) -> str:
    source, path = check.source, check.path
    if source == "reply":
        return answer.output or ""
    if source == "replies":
        return "\n\n".join(answer.replies)
    if source == "final":
        return (answer.output or "") if answer.final is None else answer.final
    if source == "mcp":
        calls = (call for call in answer.tool_calls if call.name.startswith("mcp__"))
        records = ({"tool": call.name, "input": call.input, "output": call.result} for call in calls)
        return "\n".join(json.dumps(one, ensure_ascii=False, separators=(",", ":")) for one in records)
    if source == "paths":
        return "\n".join(name for name in answer.files if name not in answer.edited)
    if path is not None and source == "files":
        return read_matching(answer, path)
    files = [f"{name}\n{text or ''}" for name, text in answer.files.items()]

    def spell(call: ToolCall) -> str:
        return f"{call.name} {spell_input(call.input) if as_json else show_input(call)}"

    if source == "trace":
        steps = [step for turn in answer.turns for step in turn]
        texts = [one.text if isinstance(one, Said) else f"{spell(one)}\n{one.result}" for one in steps]
        return "\n".join([*texts[:-1], *files, *texts[-1:]])
    return "\n".join(files if source == "files" else map(spell, answer.tool_calls))


def describe_check(check: Check) -> str:
    """The assertion that a phrase or length check makes, in words."""
    subject = {"reply": "The reply", "files": "A file written", "tools": "A tool call", "trace": "The trial"}
    subject |= {
        "final": "The last message",
        "mcp": "An MCP call",
        "paths": "A new file's path",
        "replies": "The assistant's side",
    }
    if check.turn:
        subject = {source: f"{words} in turn {check.turn}" for source, words in subject.items()}
    if check.kind == "word_count":
        return f"{subject['reply']} has {describe_range(check)} words"
    if isinstance(check.value, tuple):
        return f"{subject[check.source]} has, in order, " + ", ".join(f'"{part}"' for part in check.value)
    verb = {"not_contains": "does not contain"}.get(check.kind, check.kind.replace("_", " "))
    return f'{subject[check.source]} {verb} "{check.value}"'


def _check_text(check: Check, text: str) -> Decision:
    if check.kind == "succeeds":
        return Decision(True, "the trial finished")
    if check.kind == "language":
        return check_language(str(check.value), text)
    if isinstance(check.value, dict):
        from agent_audit.checks.json_schema import check_json

        return check_json(check.value, text, exact=check.exact)
    return check_text(check, text)
