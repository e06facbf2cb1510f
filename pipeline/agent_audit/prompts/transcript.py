"""A case and a trial as plain text, for models that can only read."""

import json
from collections.abc import Mapping
from difflib import unified_diff

from agent_audit.prompts.render import render
from agent_audit.records.suite import Case, Repository
from agent_audit.records.trial import Answer

_TOOL_RESULT_CHARS = 4000


def opening_message(case: Case, inputs: Mapping[str, bytes]) -> str:
    """The prompt, followed by the files and changes that an agent would find in its folder."""
    if not inputs and case.repository is None:
        return case.prompt
    files = {
        name: "(binary data)" if b"\0" in data else data.decode(errors="replace")
        for name, data in inputs.items()
    }
    changes = _show_changes(case.repository) if case.repository else ""
    return render("chat_message", prompt=case.prompt, files=files, changes=changes)


def user_side(case: Case, inputs: Mapping[str, bytes]) -> str:
    later = (f"[Message {number}]\n{turn}" for number, turn in enumerate(case.turns, 2))
    return "\n\n".join([opening_message(case, inputs), *later])


def assistant_side(answer: Answer) -> str:
    """Replies, tool calls and files written. A lone reply is given bare."""
    parts = [f"[Reply {number}]\n{reply}" for number, reply in enumerate(answer.earlier, 1)]
    for call in answer.tool_calls:
        result = call.result[:_TOOL_RESULT_CHARS] + (
            "\n[cut]" if len(call.result) > _TOOL_RESULT_CHARS else ""
        )
        arguments = "\n".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in call.input.items()
        )
        parts.append(
            f"[Tool call: {call.name}]\n{arguments}\n[{'Error' if call.failed else 'Result'}]\n{result}"
        )
    parts += [f"[File written: {name}]\n{text or '(no text)'}" for name, text in answer.files.items()]
    reply = answer.output or answer.partial or ""
    return "\n\n".join([*parts, f"[Final reply]\n{reply}"]) if parts else reply


def show_diff(before: str, after: str, name: str, context: int = 3) -> str:
    lines = unified_diff(
        before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", n=context, lineterm=""
    )
    return "\n".join(lines)


def _show_changes(repository: Repository) -> str:
    now = repository.committed | repository.staged | repository.changed
    diffs = (show_diff(repository.committed.get(name, ""), text, name) for name, text in now.items())
    return "\n".join(filter(None, diffs)) or "(no changes)"
