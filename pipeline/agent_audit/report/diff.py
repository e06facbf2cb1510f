"""A diff as terminal text or Markdown: the later run's own findings, as far as they are news."""

from collections import Counter
from collections.abc import Iterator

from agent_audit.records.diff import CaseChange, ChangeKind, Diff
from agent_audit.records.run import Run
from agent_audit.records.status import Status
from agent_audit.records.summary import Action, Summary
from agent_audit.report import markdown, terminal
from agent_audit.report.commands import Commands
from agent_audit.report.contrast import set_side_by_side
from agent_audit.report.items import list_items
from agent_audit.report.markdown_text import as_code, as_prose
from agent_audit.report.plain import join_blocks, printable
from agent_audit.report.published import publish
from agent_audit.report.status import OUTCOME_STATUSES, count_statuses, spell_counts
from agent_audit.text.phrases import count_of, shorten

_READINGS: dict[ChangeKind, tuple[str, Status, str]] = {
    "regressed": ("regression", "failed", "It passed before, and fails now"),
    "failed": ("failure", "failed", "It has no earlier result"),
    "errored": ("error", "errored", ""),
    "accepted": ("accepted", "accepted", "It fails now, but does not fail the run"),
    "flaky": ("flaky", "flaky", "It both passed and failed in one of the runs"),
    "fixed": ("fixed", "fixed", "It failed before, and passes now"),
}
_MOST_LINES = 60
_NO_EDIT = "The skill's text is the same on both sides."


def render_diff(diff: Diff, run: Run) -> str:
    commands = Commands.of(run)
    title = f"{shorten(diff.skill, 80)}, {diff.before} → {diff.after}: {_headline(diff)}"
    head = [title + " [mock]" * diff.mock, *(f"Warning: {commands.complete(one)}" for one in diff.warnings)]
    items = list_items(_narrow(run.summary, diff), commands)
    return join_blocks(
        list(map(printable, head)), terminal.show_items(items, _MOST_LINES), [_NO_EDIT] * (not diff.edits)
    )


def list_markdown_blocks(diff: Diff, run: Run) -> Iterator[str]:
    commands, sides = Commands.of(run, portable=True), as_code(f"{diff.before} → {diff.after}")
    yield f"### {as_code(diff.skill, 80)}, {sides}: {as_prose(_headline(diff))}" + " (mock)" * diff.mock
    yield from (f"> {as_prose(commands.complete(warning))}" for warning in diff.warnings)
    yield from markdown.show_items(list_items(_narrow(run.summary, diff), commands))
    yield from [_NO_EDIT] * (not diff.edits)


def publish_diff(diff: Diff, run: Run) -> Diff:
    """With the commands that its findings advise."""
    narrowed = run.model_copy(update={"summary": _narrow(run.summary, diff)})
    return diff.model_copy(update={"findings": publish(narrowed).changes})


def _narrow(summary: Summary, diff: Diff) -> Summary:
    """The later run's summary, with only what differs from the earlier side."""
    own = {
        case: action
        for action in reversed(summary.actions)
        for case in action.cases
        if action.kind != "claim"
    }
    actions = tuple(_of_case(one, own.get(one.case)) for one in diff.changes if one.kind in _READINGS)
    return summary.model_copy(update={"changes": diff.findings, "actions": actions, "not_run": ()})


def _of_case(change: CaseChange, own: Action | None) -> Action:
    """`own` is what the later run says of the case. To that come its results and replies on both sides."""
    kind, status, reason = _READINGS[change.kind]
    lines = [
        f"{OUTCOME_STATUSES[one.before] if one.before else 'new'} → {OUTCOME_STATUSES[one.after]}: "
        + shorten(f"{one.text.rstrip('.')}: {one.evidence}", 300)
        for one in change.assertions[:4]
    ]
    if change.before != change.after:
        lines += set_side_by_side(("before", "after"), change.before, change.after)
    base = own or Action.model_validate({"kind": kind, "title": f"case {change.case}"})
    news = {"kind": kind, "status": status, "reason": change.reason or reason, "cases": (change.case,)}
    details = (f"case {change.case}: {change.prompt}", *(f"  {line}" for line in lines))
    return base.model_copy(update={**news, "details": details})


def _headline(diff: Diff) -> str:
    found = spell_counts(
        count_statuses(_READINGS[one.kind][1] for one in diff.changes if one.kind in _READINGS)
    )
    parts = [
        f"{count_of(diff.compared, 'case')} compared" if diff.compared else "no case could be compared",
        found or "no result changed" * bool(diff.compared),
        f"{len(diff.still_failing):,} failed in both" * bool(diff.still_failing),
    ]
    blocking = Counter(one.status for one in diff.findings if one.blocking)
    changes = (f"; {count_of(number, 'change')} {status}" for status, number in blocking.items())
    return ", ".join(filter(None, parts)) + "".join(changes)
