"""Choose the reply to each call of one trial, whichever way the call came."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from agent_audit.checks.json_schema import check_json
from agent_audit.records.services import Choice, StandIn, StandIns, ToolReply, name_tool
from agent_audit.text.phrases import shorten

Reply = TypeVar("Reply", bound=Choice)

_PLACEHOLDER = re.compile(r"\{\{ *([\w-]+)((?:\.[^{}.]+?)*) *\}\}")
_NO_REPLY = "no canned answer for these arguments"


class Responder:
    """`unanswered` says, for each call that no reply fitted, what is missing."""

    def __init__(self, stand_ins: StandIns) -> None:
        self.stand_ins = stand_ins
        self.unanswered: list[str] = []
        self._uses: Counter[tuple[str, int]] = Counter()
        self._succeeded: list[str] = []
        self._inputs: dict[str, list[Mapping[str, Any]]] = {}

    def call_tool(self, server: str, tool: str, given: Mapping[str, Any]) -> ToolReply:
        known, name = self.stand_ins.mcp[server].get(tool), name_tool(server, tool)
        if known is None:
            return ToolReply(text=f"Unknown tool: {tool}", error=True)
        call = f"{name} {_spell(given)}"
        try:
            if known.input_schema and (problem := _find_misfit(known.input_schema, given)):
                return ToolReply(text=f"Invalid arguments for {tool}: {problem}", error=True)
            reply = self._choose(name, known.replies, lambda one: _matches(one.match, given))
        except _UndecidableError:
            reply = None
        if reply is None:
            self._note(call, "mcp")
            return ToolReply(text=f"{tool}: {_NO_REPLY}", error=True)
        if not reply.error:
            self._succeeded.append(call)
            self._inputs.setdefault(tool, []).append(given)
        quotable: dict[str, object] = {name: inputs[-1] for name, inputs in self._inputs.items()}
        quotable |= {"input": given, "count": len(self._inputs.get(tool, ()))}
        return ToolReply(text=_fill(reply.text, quotable), error=reply.error)

    def run_command(self, name: str, arguments: Sequence[str]) -> tuple[StandIn, str]:
        """The reply, and what goes to standard error."""
        replies, line = self.stand_ins.commands.get(name, ()), " ".join(arguments)
        reply = self._choose(name, replies, lambda one: one.match in line)
        if reply is None:
            self._note(shlex.join([name, *arguments]), "commands")
            return StandIn(exit_code=1), f"{name}: {_NO_REPLY}\n"
        if not reply.exit_code:
            self._succeeded.append(f"{name} {line}")
        return reply, ""

    def _choose(self, name: str, replies: Sequence[Reply], matches: Callable[[Reply], bool]) -> Reply | None:
        for number, reply in enumerate(replies):
            is_due = reply.after is None or any(reply.after in call for call in self._succeeded)
            if is_due and self._uses[name, number] != reply.times and matches(reply):
                self._uses[name, number] += 1
                return reply
        return None

    def _note(self, call: str, key: str) -> None:
        clause = f'no stand-in answers `{shorten(call, 160)}` (add a reply under "{key}" in the suite)'
        if clause not in self.unanswered:
            self.unanswered.append(clause)


class _UndecidableError(Exception):
    """A schema could not be applied, which is no fault of the call."""


def _find_misfit(schema: dict[str, Any], value: object) -> str | None:
    try:
        decision = check_json(schema, json.dumps(value), exact=True)
    except TimeoutError as error:
        raise _UndecidableError from error
    if decision.passed is None:
        raise _UndecidableError
    return None if decision.passed else decision.evidence


def _matches(match: str | Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    if isinstance(match, str):
        text = _spell(given).casefold()
        return match.casefold() in text or _spell(match)[1:-1].casefold() in text
    return all(
        not _find_misfit(
            wanted if isinstance(wanted, dict) else {"const": wanted}, _follow(given, path.split("."))
        )
        for path, wanted in match.items()
    )


def _follow(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        if isinstance(value, list):
            value = {str(number): item for number, item in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _fill(text: str, quotable: Mapping[str, Any]) -> str:
    def quote(found: re.Match[str]) -> str:
        if found[1] not in quotable:
            return found[0]
        value = _follow(quotable[found[1]], found[2].split(".")[1:])
        return "" if value is None else value if isinstance(value, str) else _spell(value)

    return _PLACEHOLDER.sub(quote, text)


def _spell(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
