"""What needs the author's attention, worst first: one list that every report shows in its own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from agent_audit.records.edit import EditResult
from agent_audit.records.summary import Action, Summary
from agent_audit.report.commands import Commands
from agent_audit.report.edits import ask_if_meant, detail_edit, name_change, sort_edits

Level = Literal["error", "warning", "notice"]

ACTION_WORDS = {
    "regression": "Regressed",
    "failure": "Failed",
    "error": "Errored",
    "claim": "Claim",
    "untestable": "Not tested",
    "review": "To review",
    "flaky": "Flaky",
    "accepted": "Accepted failure",
}
_LEVELS: dict[str, Level] = {
    "regression": "error",
    "failure": "error",
    "error": "warning",
    "claim": "warning",
}
_ORDER = get_args(Level)
_UNRUN_ADVICE = {
    "unreadable": "Mend the file or take it away, then run `agent-audit run PATH`.",
    "unsupported": "Write it in a form that can be run, or take it out.",
    "unwritten": "Finish it or take it out, then run `agent-audit run PATH`.",
    "left_out": "Run every case with `agent-audit run PATH`.",
}


@dataclass(frozen=True)
class Item:
    """Only a failure of the skill is an `error`, as only that fails the audit. `advice` runs as printed."""

    word: str
    level: Level
    title: str
    details: Sequence[str] = ()
    advice: str | None = None
    file: str | None = None
    line: int | None = None
    action: Action | None = None

    @property
    def place(self) -> str | None:
        return f"{self.file}:{self.line}" if self.file and self.line else None


def list_items(summary: Summary, commands: Commands) -> list[Item]:
    """Edits lead, since they are what the author has just done."""
    return [*list_edit_items(summary.edits, commands, summary.actions), *list_other_items(summary, commands)]


def list_edit_items(
    edits: Sequence[EditResult], commands: Commands, actions: Sequence[Action] = ()
) -> list[Item]:
    """An edit takes its evidence from the `actions` that it accounts for."""
    return [
        Item(
            "Regressed" if edit.outcome == "broke" and edit.cases else edit.outcome.capitalize(),
            "warning" if edit.outcome == "unverified" else "error",
            f"{edit.id} {name_change(edit)}",
            tuple(detail_edit(edit, _find_evidence(edit, actions))),
            commands.complete(ask_if_meant(edit)),
            edit.file,
            edit.line,
        )
        for edit in sort_edits(edits)
        if edit.blocking
    ]


def list_other_items(summary: Summary, commands: Commands) -> list[Item]:
    """A failure that an edit accounts for is told once, with that edit."""
    items = [
        Item(
            ACTION_WORDS[action.kind],
            _LEVELS.get(action.kind, "notice"),
            action.title,
            # Other kinds' details quote the skill or a reply, which must stay as it is.
            tuple(map(commands.complete, action.details)) if action.kind == "untestable" else action.details,
            action.advice and commands.complete(action.advice),
            action.file,
            action.line,
            action,
        )
        for action in summary.actions
        if not _is_explained(action, summary.edits)
    ]
    return sorted([*items, *list_unrun_items(summary, commands)], key=lambda item: _ORDER.index(item.level))


def list_unrun_items(summary: Summary, commands: Commands) -> list[Item]:
    return [
        Item(
            "Not run",
            "warning" if one.blocks else "notice",
            one.what,
            (commands.complete(one.reason),),
            commands.complete(_UNRUN_ADVICE[one.kind]),
        )
        for one in summary.not_run
    ]


def list_evidence(action: Action) -> list[str]:
    """Under each case of an action, the indented lines hold the evidence, and then the reply."""
    return [
        line.strip() for line in action.details if line.startswith("  ") and not line.startswith("  reply: ")
    ]


def _find_evidence(edit: EditResult, actions: Sequence[Action]) -> str | None:
    own = (action for action in actions if edit.cases and _is_explained(action, [edit]))
    return next((line for action in own for line in list_evidence(action)), None)


def _is_explained(action: Action, edits: Sequence[EditResult]) -> bool:
    if action.kind not in ("regression", "failure"):
        return False
    culprits = (e for e in edits if e.blocking and (action.claim is None or action.claim in e.broke_claims))
    return set(action.cases) <= {case for edit in culprits for case in edit.cases}


def list_next_steps(summary: Summary, commands: Commands) -> list[str]:
    """What to do when no item says it, most pressing first. There is always something."""
    return [commands.complete(step) for step in _next_steps(summary)]


def _next_steps(summary: Summary) -> Iterator[str]:
    if summary.questions:
        yield "Write the answers into the skill as rules, then run `agent-audit run PATH`."
    elif summary.stopped:
        yield "Remove the cause, then go on with `agent-audit run PATH --resume`."
    elif "ungraded" in summary.labels:
        yield "Grade these replies with `agent-audit grade PATH`."
    elif any(edit.blocking for edit in summary.edits):
        yield "Accept or undo each edit that needs it, then run `agent-audit run PATH`."
    elif summary.exit_code:
        yield "Deal with what is listed, then run `agent-audit run PATH`."
    else:
        if "provisional" in summary.labels:
            yield "Try the new assertions on fresh replies with `agent-audit run PATH`."
        if summary.mode == "flash" and any(claim.holds for claim in summary.claims):
            yield "See which rules make a difference with `agent-audit run PATH --mode comprehensive`."
        yield "After your next edit, see what it did with `agent-audit run PATH`."
