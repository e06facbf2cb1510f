"""The one word that a report shows for a run, a claim, a case or an assertion."""

from collections import Counter
from collections.abc import Iterable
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
# Worst first.
CLAIM_MEANINGS = {
    "broken": "An assertion on it failed, and more trials confirmed that.",
    "flaky": "Its assertions passed in some trials and failed in others.",
    "unchecked": "Its assertions pass even with the rule reversed, so they prove nothing.",
    "undecided": "It has cases, but they did not settle it. Open it to see why.",
    "untested": "No case tries it.",
    "left out": "It has cases, but this run was asked for others only.",
    "redundant": "The model does this even with the rule deleted.",
    "holds": "Its assertions pass. Whether they would notice its loss was not tried.",
    "guarded": "Its assertions pass, and fail when the rule is deleted.",
}
_PLURAL_VERBS = {"holds": "hold", "fails": "fail"}


def run_status(result: "Summary | Member | Collection") -> str:
    return "not graded" if result.verdict == "passed" and "ungraded" in result.labels else result.verdict


def claim_status(claim: ClaimResult) -> str:
    """A claim that passes, but was given no mutants, simply holds, unless it does so only some of the time."""
    if claim.holds and claim.flaky:
        return "flaky"
    if claim.status == "untested" and claim.left_out:
        return "left out"
    return "holds" if claim.status == "undecided" and claim.holds and not claim.mutants else claim.status


def count_claims(claims: Iterable[ClaimResult]) -> list[tuple[str, int]]:
    """The statuses that occur, worst first."""
    counts = Counter(map(claim_status, claims))
    return [(word, counts[word]) for word in CLAIM_MEANINGS if counts[word]]


def spell_counts(counts: Iterable[tuple[str, int]]) -> str:
    """Such as "1 fails, 2 hold, 3 kept"."""
    return ", ".join(f"{n:,} {word if n == 1 else _PLURAL_VERBS.get(word, word)}" for word, n in counts)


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
