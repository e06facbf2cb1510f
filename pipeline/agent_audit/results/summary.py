"""Count the results, and derive the verdict and the exit code from them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from agent_audit.exit_codes import choose_code, verdict_of
from agent_audit.records.not_run import WITHOUT_MAIN_JOB
from agent_audit.records.result import CaseResult
from agent_audit.records.rubric import Scorecard
from agent_audit.records.summary import AssertionCounts, CaseCounts, Summary
from agent_audit.results.actions import list_actions
from agent_audit.results.advice import blame_changes
from agent_audit.results.claims import rate_claims
from agent_audit.results.edit_outcomes import describe_edits, reopen_changes
from agent_audit.results.headline import write_headline
from agent_audit.results.lift import measure_lift, measure_reliability
from agent_audit.results.not_run import find_undone_job, find_unsupported
from agent_audit.results.scores import summarise_scores

_DERIVED_LABELS = ("provisional", "incomplete")


def summarise(summary: Summary, results: Sequence[CaseResult], repeats: int) -> Summary:
    """Fill in all that follows from the results. Every command that saves a run ends here."""
    changes = reopen_changes(summary.changes, results)
    summary = summary.model_copy(update={"changes": changes, "edits": describe_edits(summary.edits, changes)})
    verdicts, outcomes, marks = Counter[str](), Counter[str](), Counter[str]()
    regressions, flaky, fixed, failed, cards = [], [], [], False, list[Scorecard]()
    not_run = [entry for entry in summary.not_run if entry.kind != "unsupported"]
    for result in results:
        not_run += (
            *find_undone_job(result, blocks=WITHOUT_MAIN_JOB not in summary.labels),
            *find_unsupported(result),
        )
        cards += result.scorecards
        verdicts[result.verdict] += 1
        for one in result.assertions:
            outcomes[one.outcome] += 1
            marks["provisional"] += one.provisional
            marks["pass_without_skill"] += one.passes_without_skill
            failed |= one.outcome == "failed" and not one.excused
        if any(one.regressed for one in result.assertions):
            regressions.append(result.case.id)
        if any(one.outcome == "flaky" for one in result.assertions):
            flaky.append(result.case.id)
        elif result.verdict == "passed" and any(one.fixed for one in result.assertions):
            fixed.append(result.case.id)
    cases = CaseCounts(total=len(results), **verdicts)
    assertions = AssertionCounts(total=outcomes.total(), **outcomes, **marks)
    decided = assertions.passed + assertions.failed + assertions.flaky
    nothing = not (decided or ("ungraded" in summary.labels and cases.pending))
    failed |= any(change.fails for change in changes)
    is_open = any(change.blocking and not change.fails for change in changes)
    incomplete = bool(cases.errored or nothing or summary.stopped or is_open)
    incomplete |= any(entry.blocks for entry in not_run)
    labels = [label for label in summary.labels if label not in _DERIVED_LABELS]
    labels += ["provisional"] * bool(assertions.provisional) + ["incomplete"] * incomplete
    code = choose_code(failed=failed, incomplete=incomplete)
    claims = blame_changes(rate_claims(summary.claims, results, summary.model), changes)
    tested = {claim.id for claim in claims if claim.holds is not None}
    unreached = (e for e in summary.edits if e.outcome == "unverified" and tested.isdisjoint(e.claims))
    counts = {
        "unreached_edits": tuple(dict.fromkeys(f"{edit.file}:{edit.line}" for edit in unreached)),
        "claims_found": len(claims),
        "claims_tested": len(tested),
    }
    update: dict[str, Any] = {
        "verdict": verdict_of(code),
        "exit_code": code,
        "labels": tuple(labels),
        "cases": cases,
        "assertions": assertions,
        "not_run": tuple(not_run),
        "regressions": tuple(regressions),
        "flaky": tuple(flaky),
        "fixed": tuple(fixed),
        "lift": measure_lift(results),
        "reliability": measure_reliability(results, repeats),
        "rubric": summarise_scores(cards),
        "claims": claims,
        "coverage": summary.coverage.model_copy(update=counts),
        "actions": list_actions(results, claims, summary.changes),
    }
    concluded = summary.model_copy(update=update)
    return concluded.model_copy(update={"headline": write_headline(concluded)})
