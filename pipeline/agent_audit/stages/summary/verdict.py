"""Count the results, and derive the verdict and the exit code from them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from agent_audit.exit_codes import FAILED, INCOMPLETE, PASSED
from agent_audit.phrases import count_of
from agent_audit.records.result import CaseResult
from agent_audit.records.summary import AssertionCounts, CaseCounts, Summary
from agent_audit.stages.summary.actions import list_actions

_DERIVED_LABELS = ("provisional", "incomplete")


def conclude(summary: Summary, results: Sequence[CaseResult]) -> Summary:
    """Fill in all that follows from the results and `summary.claims`."""
    every = [one for result in results for one in result.assertions]
    cases = CaseCounts(total=len(results), **Counter[str](result.verdict for result in results))
    assertions = AssertionCounts(
        total=len(every),
        provisional=sum(one.provisional for one in every),
        pass_without_skill=sum(one.passes_without_skill for one in every),
        **Counter[str](one.outcome for one in every),
    )
    decided = assertions.passed + assertions.failed + assertions.flaky
    nothing = not (decided or ("ungraded" in summary.labels and cases.pending))
    incomplete = bool(cases.errored or nothing or summary.stopped)
    failed = any(one.outcome == "failed" and not one.accepted for one in every)
    labels = [label for label in summary.labels if label not in _DERIVED_LABELS]
    labels += ["provisional"] * bool(assertions.provisional) + ["incomplete"] * incomplete
    update: dict[str, Any] = {
        "verdict": "failed" if failed else "incomplete" if incomplete else "passed",
        "exit_code": FAILED if failed else INCOMPLETE if incomplete else PASSED,
        "labels": tuple(labels),
        "cases": cases,
        "assertions": assertions,
        "regressions": tuple(r.case.id for r in results if any(one.regressed for one in r.assertions)),
        "flaky": tuple(r.case.id for r in results if any(one.outcome == "flaky" for one in r.assertions)),
        "actions": list_actions(results, summary.claims),
    }
    concluded = summary.model_copy(update=update)
    return concluded.model_copy(update={"headline": _headline(concluded)})


def _headline(summary: Summary) -> str:
    cases = summary.cases
    if not cases.total:
        return "no case was run" if summary.stopped else "nothing testable was found"
    if "ungraded" in summary.labels:
        return f"{cases.pending} of {count_of(cases.total, 'case')} returned output, and none was graded"
    accepted = " (accepted)" if cases.failed and summary.verdict != "failed" else ""
    others = {
        f"failed{accepted}": cases.failed - len(summary.regressions),
        "regressed": len(summary.regressions),
        "errored": cases.errored,
        "pending": cases.pending,
        "not testable here": cases.untestable,
    }
    rest = [f"{number} {word}" for word, number in others.items() if number]
    if not cases.passed and not cases.failed:
        return f"{count_of(cases.total, 'case')}: {', '.join(rest)}"
    return ", ".join([f"{cases.passed} of {count_of(cases.total, 'case')} passed", *rest])
