"""The one word that a report shows for a run, a rule, a case or an assertion."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult, Outcome
from agent_audit.records.status import STATUSES_WORST_FIRST, Status
from agent_audit.records.summary import Summary

if TYPE_CHECKING:
    from agent_audit.records.collection import Collection, Member

OUTCOME_STATUSES: dict[Outcome, Status] = {
    "passed": "passed",
    "failed": "failed",
    "flaky": "flaky",
    "errored": "errored",
    "pending": "undecided",
    "untestable": "not run",
}


def run_status(result: "Summary | Member | Collection") -> Status:
    if result.verdict != "passed":
        return result.verdict
    if isinstance(result, Summary) and any(action.kind == "accepted" for action in result.actions):
        return "accepted"
    return "undecided" if "ungraded" in result.labels else "passed"


def claim_status(claim: ClaimResult) -> Status:
    if claim.holds and claim.flaky:
        return "flaky"
    if claim.status == "undecided" and claim.holds and not claim.mutants:
        return "passed"
    return "failed" if claim.status == "broken" else "not run" if claim.status == "untested" else claim.status


def assertion_status(one: AssertionResult) -> Status:
    if one.outcome == "failed" and one.excused:
        return "accepted"
    return "fixed" if one.outcome == "passed" and one.fixed else OUTCOME_STATUSES[one.outcome]


def case_status(result: CaseResult) -> Status:
    """The verdict, told more finely: accepted for a failure, flaky or fixed for a pass."""
    outcomes = (
        ("passed", "flaky") if result.verdict == "passed" else ("failed",) * (result.verdict == "failed")
    )
    finer = (assertion_status(one) for one in result.assertions if one.outcome in outcomes)
    return min(finer, key=STATUSES_WORST_FIRST.index, default=OUTCOME_STATUSES[result.verdict])


def count_statuses(statuses: Iterable[Status]) -> list[tuple[Status, int]]:
    """Those that occur, worst first."""
    counts = Counter(statuses)
    return [(word, counts[word]) for word in STATUSES_WORST_FIRST if counts[word]]


def count_claims(claims: Iterable[ClaimResult]) -> list[tuple[Status, int]]:
    return count_statuses(map(claim_status, claims))


def spell_counts(counts: Iterable[tuple[str, int]]) -> str:
    """Such as "1 failed, 2 passed"."""
    return ", ".join(f"{number:,} {word}" for word, number in counts)
