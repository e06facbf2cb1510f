"""A case and a trial as plain text, for models that can only read."""

from collections.abc import Mapping
from difflib import unified_diff

from agent_audit.checks.tools import show_input
from agent_audit.prompts.render import render
from agent_audit.records.call import Job
from agent_audit.records.suite import Case, Repository
from agent_audit.records.trial import Answer, Said, ToolCall

_TOOL_RESULT_CHARS = 4000


def opening_message(case: Case, inputs: Mapping[str, bytes], *, has_folder: bool = False) -> str:
    """The prompt, followed by the files and changes that an agent would find in its folder."""
    if not inputs and case.repository is None:
        return case.prompt
    files = {
        name: "(binary data)" if b"\0" in data else data.decode(errors="replace")
        for name, data in inputs.items()
    }
    changes = _show_changes(case.repository) if case.repository else ""
    return render("chat_message", prompt=case.prompt, files=files, changes=changes, has_folder=has_folder)


def user_side(case: Case, inputs: Mapping[str, bytes], *, has_folder: bool = False) -> str:
    later = (f"[Message {number}]\n{turn}" for number, turn in enumerate(case.turns, 2))
    return "\n\n".join([opening_message(case, inputs, has_folder=has_folder), *later])


def show_situation(job: Job) -> str:
    """The opening message for the job's own target, with whatever else an agent would come upon."""
    case, has_folder = job.case, job.provisions.has_folder
    parts = [opening_message(case, job.inputs, has_folder=has_folder)]
    if has_folder and case.setup:
        parts.append(f"[Not shown to the assistant: the script that prepared its folder]\n{case.setup}")
    if has_folder and (faked := [*job.stand_ins.commands, *job.stand_ins.mcp]):
        parts.append(f"[Not shown to the assistant: {', '.join(faked)} gave canned answers]")
    return "\n\n".join(parts)


def assistant_side(answer: Answer, *, with_user: bool = True) -> str:
    """All that followed the opening message, in order. A lone reply is given bare."""
    parts, end_state = _show_steps(answer, with_user=with_user), _show_end_state(answer)
    last = answer.steps[-1:]
    if not last or not isinstance(reply := last[0], Said) or reply.by == "user":
        return "\n\n".join([*parts, *end_state])
    before = [*parts[:-1], *end_state]
    return "\n\n".join([*before, f"[Final reply]\n{reply.text}"]) if before else reply.text


def _show_steps(answer: Answer, *, with_user: bool = True) -> list[str]:
    parts, turn = [], 1
    for step in answer.steps:
        if isinstance(step, ToolCall):
            outcome = "Error: this call failed" if step.failed else "Result"
            result = keep_ends(step.result, _TOOL_RESULT_CHARS)
            parts.append(f"{show_call(step)}\n[{outcome}]\n{result}")
        elif step.by == "assistant":
            parts.append(f"[Reply {turn}]\n{step.text}")
        else:
            turn += 1
            parts += [f"[User, turn {turn}]\n{step.text}"] * (with_user and answer.in_order)
    return parts


def show_call(call: ToolCall) -> str:
    return f"[Tool call{' by a subagent' * call.by_subagent}: {call.name}]\n{show_input(call)}"


def _show_end_state(answer: Answer) -> list[str]:
    parts = [f"[File written: {name}]\n{show_file(answer, name)}" for name in answer.files]
    if answer.repository:
        parts.append(f"[The repository afterwards]\n{answer.repository}")
    if parts and answer.in_order and len(answer.turns) > 1:
        parts.insert(0, "[After the last turn]")
    return parts


def show_file(answer: Answer, name: str) -> str:
    if name in answer.unread:
        return f"(cannot be read: {answer.unread[name]})"
    text = answer.files[name]
    return "(binary data)" if text is None else text or "(no text)"


def keep_ends(text: str, most: int) -> str:
    """The end is kept as well as the start, since a failure's cause comes last."""
    return text if len(text) <= most else f"{text[: most // 2]}\n[cut]\n{text[-most // 2 :]}"


def show_diff(before: str, after: str, name: str, context: int = 3) -> str:
    lines = unified_diff(
        before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", n=context, lineterm=""
    )
    return "\n".join(lines)


def _show_changes(repository: Repository) -> str:
    now = repository.committed | repository.staged | repository.changed
    diffs = (show_diff(repository.committed.get(name, ""), text, name) for name, text in now.items())
    return "\n".join(filter(None, diffs)) or "(no changes)"
