"""A run's results in one line."""

from collections import Counter

from agent_audit.records.status import STATUSES_WORST_FIRST, Status
from agent_audit.records.summary import Summary
from agent_audit.text.phrases import count_of

_WHY_NOT_RUN = {
    "unreadable": "not run (not read)",
    "unsupported": "not run (unsupported)",
    "unwritten": "not run (not written)",
    "left_out": "not run (left out)",
    "deleted": "deleted",
}


def write_headline(summary: Summary) -> str:
    """Such as "4 of 5 cases passed, 1 failed; 1 change failed; 2 cases not run (left out)"."""
    return "; ".join(filter(None, [_count_cases(summary), _count_changes(summary), _count_not_run(summary)]))


def _count_cases(summary: Summary) -> str:
    cases = summary.cases
    if not cases.total:
        return "no case was run" if summary.stopped else "nothing testable was found"
    if "ungraded" in summary.labels:
        return f"{cases.pending} of {count_of(cases.total, 'case')} returned output, and none was graded"
    accepted = summary.accepted_cases
    others: dict[Status, int] = {
        "failed": cases.failed - accepted,
        "accepted": accepted,
        "errored": cases.errored,
        "undecided": cases.pending,
        "not run": cases.untestable,
    }
    rest = [f"{number} {word}" for word, number in others.items() if number]
    if not cases.passed and not cases.failed:
        return f"{count_of(cases.total, 'case')}: {', '.join(rest)}"
    fixed = f" ({len(summary.fixed)} fixed)" if summary.fixed else ""
    return ", ".join([f"{cases.passed} of {count_of(cases.total, 'case')} passed{fixed}", *rest])


def _count_changes(summary: Summary) -> str:
    counts = Counter(change.status for change in summary.changes if change.blocking)
    return ", ".join(
        f"{count_of(counts[word], 'change')} {word}" for word in STATUSES_WORST_FIRST if counts[word]
    )


def _count_not_run(summary: Summary) -> str:
    """An unsupported case is counted among the results."""
    counts = Counter[tuple[str, str]]()
    for entry in summary.not_run:
        if (entry.kind, entry.unit) != ("unsupported", "case"):
            counts[entry.unit, entry.kind] += entry.count
    return ", ".join(
        f"{count_of(number, unit)} {_WHY_NOT_RUN[kind]}" for (unit, kind), number in counts.items()
    )
