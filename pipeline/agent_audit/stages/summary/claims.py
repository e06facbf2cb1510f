"""Give each claim its status."""

from collections.abc import Mapping, Sequence

from agent_audit.excerpt import estimate_tokens
from agent_audit.records.result import Anchor, AssertionResult, CaseResult, ClaimResult, ClaimStatus, Probe

Tests = list[tuple[CaseResult, AssertionResult]]

_ADVICE: dict[ClaimStatus, str | None] = {
    "guarded": None,
    "broken": "Fix the rule: make it plainer, or remove what contradicts it.",
    "untested": "Add a case for it, or run with --extend.",
    "undecided": "--mode comprehensive would show whether the suite notices its loss.",
}


def group_by_claim(results: Sequence[CaseResult]) -> dict[str | None, Tests]:
    groups: dict[str | None, Tests] = {}
    for result in results:
        for one in result.assertions:
            groups.setdefault(one.assertion.claim or result.case.claim, []).append((result, one))
    return groups


def rate_claims(
    anchors: Sequence[Anchor], results: Sequence[CaseResult], probes: Mapping[str, Probe]
) -> tuple[ClaimResult, ...]:
    groups = group_by_claim(results)
    named = {result.case.claim for result in results}
    return tuple(
        _rate(anchor, groups.get(anchor.claim.id, []), anchor.claim.id in named, probes.get(anchor.claim.id))
        for anchor in anchors
    )


def rerate(claims: Sequence[ClaimResult], results: Sequence[CaseResult]) -> tuple[ClaimResult, ...]:
    """Bring statuses in line with results that a person has changed."""
    groups = group_by_claim(results)

    def update(claim: ClaimResult) -> ClaimResult:
        if (holds := claim_holds(groups.get(claim.id, []))) == claim.holds:
            return claim
        status: ClaimStatus = "broken" if holds is False else "undecided"
        advice = claim.advice if claim.stale else _ADVICE[status]
        return claim.model_copy(update={"holds": holds, "status": status, "advice": advice})

    return tuple(map(update, claims))


def claim_holds(tests: Tests) -> bool | None:
    outcomes = {one.outcome for _, one in tests if one.dropped is None}
    if "failed" in outcomes:
        return False
    # Passes elsewhere do not make up for a failure that could not be settled.
    unsettled = (one for _, one in tests if one.outcome in ("pending", "errored", "untestable"))
    doubted = any(grade.passed is False and grade.arm == "skill" for one in unsettled for grade in one.grades)
    return True if outcomes & {"passed", "flaky"} and not doubted else None


def _rate(anchor: Anchor, tests: Tests, has_case: bool, probe: Probe | None) -> ClaimResult:
    holds = claim_holds(tests)
    status: ClaimStatus = "broken" if holds is False else "undecided" if tests or has_case else "untested"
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
        cases=tuple(dict.fromkeys(result.case.id for result, _ in tests)),
        advice=advice,
        tokens=sum(estimate_tokens(place.words) for place in anchor.places),
        mutants=probe.mutants if probe else (),
    )
