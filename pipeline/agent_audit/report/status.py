"""The one word that a report shows for a run, a claim, a case or an assertion."""

from typing import TYPE_CHECKING

from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult
from agent_audit.records.summary import Summary

if TYPE_CHECKING:
    from agent_audit.records.collection import Collection, Member

CASE_STATUSES_WORST_FIRST = (
    "regressed",
    "failed",
    "errored",
    "flaky",
    "accepted",
    "pending",
    "untestable",
    "passed",
)


def run_status(result: "Summary | Member | Collection") -> str:
    return "not graded" if result.verdict == "passed" and "ungraded" in result.labels else result.verdict


def claim_status(claim: ClaimResult) -> str:
    """A claim that passes, but was given no mutants, simply holds."""
    return "holds" if claim.status == "undecided" and claim.holds and not claim.mutants else claim.status


def assertion_status(one: AssertionResult) -> str:
    if one.outcome != "failed":
        return one.outcome
    return "accepted" if one.accepted else "regressed" if one.regressed else "failed"


def case_status(result: CaseResult) -> str:
    """The verdict, told more finely: regressed or accepted for a failure, flaky for a pass."""
    if result.verdict == "failed":
        failures = {assertion_status(one) for one in result.assertions if one.outcome == "failed"}
        return min(failures, key=CASE_STATUSES_WORST_FIRST.index, default="failed")
    flaky = result.verdict == "passed" and any(one.outcome == "flaky" for one in result.assertions)
    return "flaky" if flaky else result.verdict
