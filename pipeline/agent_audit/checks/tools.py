"""Checks on the tools that a trial called."""

import json
from collections.abc import Sequence

import regex

from agent_audit.checks.decision import Decision, decide_count
from agent_audit.checks.patterns import REGEX_TIMEOUT_S
from agent_audit.records.suite import Check
from agent_audit.records.trial import ToolCall
from agent_audit.text.phrases import shorten


def check_tools(check: Check, calls: Sequence[ToolCall]) -> Decision:
    names = [call.name for call in calls]
    used = f"(called: {shorten(', '.join(names), 120) or 'nothing'})"
    if isinstance(check.value, tuple):
        firsts = [names.index(name) for name in check.value if name in names]
        in_order = len(firsts) == len(check.value) and firsts == sorted(firsts)
        return Decision(in_order, f"wanted {' before '.join(check.value)} {used}")
    pattern = regex.compile(check.input_match or "")
    matching = [
        call
        for call in calls
        if call.name == check.value and pattern.search(spell_input(call.input), timeout=REGEX_TIMEOUT_S)
    ]
    counted = decide_count(check, len(matching), f"matching {check.value} call")
    return Decision(counted.passed, f"{counted.evidence} {used}")


def spell_input(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
