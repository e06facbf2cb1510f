"""All that a run found, worst first: one list, which every report shows in its own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from agent_audit.records.advice import Step, step
from agent_audit.records.change import Change
from agent_audit.records.not_run import MAIN_JOB, NotRun
from agent_audit.records.status import Status
from agent_audit.records.summary import Action, Summary
from agent_audit.report.changes import detail_change, explain_change
from agent_audit.report.commands import Commands
from agent_audit.results.advice import advise_change
from agent_audit.text.phrases import shorten

Level = Literal["error", "warning", "notice"]
LEVELS: tuple[Level, ...] = ("error", "warning", "notice")

_ACTION_LEVELS: dict[str, Level] = {
    "regression": "error",
    "failure": "error",
    "error": "warning",
    "claim": "warning",
}
_UNRUN_STEPS = {
    "unreadable": step("Mend the file or take it away, then run again", "run"),
    "unsupported": step("Write it in a form that can be run, or take it out"),
    "unwritten": step("Finish it or take it out, then run again", "run"),
    "left_out": step("Run every case", "run"),
    "deleted": step("If that was not meant, restore it from version control"),
}


@dataclass(frozen=True)
class ReportItem:
    """Only what fails the run is an `error`. The commands in its steps and reason run as printed, so are never cut."""

    status: Status
    level: Level
    title: str
    reason: str = ""
    details: Sequence[str] = ()
    steps: Sequence[Step] = ()
    file: str | None = None
    line: int | None = None
    action: Action | None = None
    change: Change | None = None

    @property
    def place(self) -> str | None:
        return f"{self.file}:{self.line}" if self.file and self.line else None

    @property
    def gist(self) -> str:
        """The reason, for where the details are not shown."""
        evidence = self.action.evidence[:1] if self.action and self.status == "failed" else ()
        return ". ".join(filter(None, [self.reason, *(shorten(line, 200) for line in evidence)]))

    @property
    def needs_look(self) -> bool:
        return self.level != "notice"


def list_items(summary: Summary, commands: Commands) -> list[ReportItem]:
    """Within a level the changes lead. A failure that a change accounts for is told once, with that change."""
    items = [
        *(_of_change(change, summary, commands) for change in summary.changes),
        *(_of_action(one, commands) for one in summary.actions if not _is_explained(one, summary.changes)),
        *(_of_unrun(one, commands) for one in summary.not_run),
    ]
    return sorted(items, key=lambda item: LEVELS.index(item.level))


def _of_change(change: Change, summary: Summary, commands: Commands) -> ReportItem:
    return ReportItem(
        change.status,
        "error" if change.fails else "warning" if change.needs_look else "notice",
        change.title,
        explain_change(change),
        tuple(detail_change(change)),
        commands.fill(advise_change(change, summary)),
        change.file,
        change.line,
        change=change,
    )


def _of_action(action: Action, commands: Commands) -> ReportItem:
    return ReportItem(
        action.status,
        _ACTION_LEVELS.get(action.kind, "notice"),
        action.title,
        commands.complete(action.reason) if action.kind == "untestable" else shorten(action.reason, 600),
        () if action.kind == "outdated" else action.details,
        commands.fill(action.steps),
        action.file,
        action.line,
        action,
    )


def _of_unrun(one: NotRun, commands: Commands) -> ReportItem:
    if one.what.startswith(MAIN_JOB):
        # Its reason gives the remedy.
        steps = commands.fill([step("Remove the cause, then run again", "run")] * one.blocks)
    else:
        steps = commands.fill([_UNRUN_STEPS[one.kind]])
    return ReportItem(
        "not run", "warning" if one.blocks else "notice", one.what, commands.complete(one.reason), (), steps
    )


def _is_explained(action: Action, changes: Sequence[Change]) -> bool:
    if action.kind not in ("regression", "failure"):
        return False
    culprits = (
        one for one in changes if one.blocking and (action.claim is None or action.claim in one.broke_claims)
    )
    return set(action.cases) <= {case for change in culprits for case in change.cases}


def list_next_steps(summary: Summary, commands: Commands) -> tuple[Step, ...]:
    """What to do when no item says it, most pressing first. There is always something."""
    return commands.fill(_next_steps(summary))


def _next_steps(summary: Summary) -> Iterator[Step]:
    if summary.questions:
        yield step("Write the answers into the skill as rules, then run again", "run")
    elif summary.stopped:
        yield step("Remove the cause, then go on", "run", "--resume")
    elif "ungraded" in summary.labels:
        yield step("Grade these replies", "grade")
    elif summary.exit_code:
        yield step("Deal with what is listed, then run again", "run")
    else:
        if "provisional" in summary.labels:
            yield step("Try the new assertions on fresh replies", "run")
        if summary.mode == "flash" and not summary.changes and any(claim.holds for claim in summary.claims):
            yield step("See which rules make a difference", "run", "--mode", "comprehensive")
        yield step("When you edit the skill, see what that did", "run")
