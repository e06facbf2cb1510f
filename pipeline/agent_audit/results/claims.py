"""Give each claim its status."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from agent_audit.records.result import (
    AssertionResult,
    CaseResult,
    ClaimResult,
    ClaimStatus,
    LocatedClaim,
    Outcome,
    Probe,
)
from agent_audit.records.suite import CaseId
from agent_audit.skill.excerpt import estimate_tokens

Tests = list[tuple[CaseResult, AssertionResult]]

_ADVICE: dict[ClaimStatus, str | None] = {
    "guarded": None,
    "broken": "Fix the rule: make it plainer, or remove what contradicts it.",
    "untested": "Add a case for it, or run with --extend.",
    "undecided": "--mode comprehensive would show whether the suite notices its loss.",
}


@dataclass
class _Tally:
    """What one claim's assertions showed. `named` means that some case was written for it."""

    cases: dict[CaseId, None] = field(default_factory=dict)
    outcomes: set[Outcome] = field(default_factory=set)
    doubted: bool = False
    named: bool = False

    def add(self, result: CaseResult, one: AssertionResult) -> None:
        self.cases[result.case.id] = None
        if one.dropped is None:
            self.outcomes.add(one.outcome)
        if one.outcome in ("pending", "errored", "untestable"):
            self.doubted |= any(grade.passed is False and grade.arm == "skill" for grade in one.grades)

    @property
    def holds(self) -> bool | None:
        if "failed" in self.outcomes:
            return False
        # Passes elsewhere do not make up for a failure that could not be settled.
        return True if self.outcomes & {"passed", "flaky"} and not self.doubted else None


def _tally_claims(results: Sequence[CaseResult]) -> dict[str | None, _Tally]:
    tallies: dict[str | None, _Tally] = defaultdict(_Tally)
    for result in results:
        tallies[result.case.claim].named = True
        for one in result.assertions:
            tallies[result.case.claim_of(one.assertion)].add(result, one)
    return tallies


def group_by_claim(
    results: Sequence[CaseResult], wanted: Callable[[AssertionResult], object]
) -> dict[str | None, Tests]:
    groups: dict[str | None, Tests] = {}
    for result in results:
        for one in filter(wanted, result.assertions):
            groups.setdefault(result.case.claim_of(one.assertion), []).append((result, one))
    return groups


def rate_claims(
    anchors: Sequence[LocatedClaim], results: Sequence[CaseResult], probes: Mapping[str, Probe]
) -> tuple[ClaimResult, ...]:
    tallies = _tally_claims(results if anchors else ())
    return tuple(_rate(anchor, tallies[anchor.claim.id], probes.get(anchor.claim.id)) for anchor in anchors)


def rerate(claims: Sequence[ClaimResult], results: Sequence[CaseResult]) -> tuple[ClaimResult, ...]:
    """Bring statuses in line with results that a person has changed."""
    tallies = _tally_claims(results)

    def update(claim: ClaimResult) -> ClaimResult:
        if (holds := tallies[claim.id].holds) == claim.holds:
            return claim
        status: ClaimStatus = "broken" if holds is False else "undecided"
        advice = claim.advice if claim.stale else _ADVICE[status]
        return claim.model_copy(update={"holds": holds, "status": status, "advice": advice})

    return tuple(map(update, claims))


def _rate(anchor: LocatedClaim, tally: _Tally, probe: Probe | None) -> ClaimResult:
    holds = tally.holds
    status: ClaimStatus = (
        "broken" if holds is False else "undecided" if tally.cases or tally.named else "untested"
    )
    advice = _ADVICE[status]
    if holds and probe is not None:
        status, advice = probe.status, probe.advice
    elif holds is None and status == "undecided":
        advice = "Its cases gave no result. See their errors, or the assertions that wait for a person."
    if anchor.stale:
        advice = "Its words have changed. If that was meant, run `agent-audit accept`; if not, restore them."
    place = anchor.places[0] if anchor.places else None
    return ClaimResult(
        id=anchor.claim.id,
        quote=anchor.claim.quote,
        file=place.file if place else anchor.claim.file,
        line=place.line if place else anchor.claim.line,
        end_line=place.end_line if place else None,
        status=status,
        holds=holds,
        stale=anchor.stale,
        current_words=place.words if place and anchor.stale else None,
        cases=tuple(tally.cases),
        advice=advice,
        tokens=sum(estimate_tokens(place.words) for place in anchor.places),
        mutants=probe.mutants if probe else (),
    )
