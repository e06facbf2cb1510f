"""Give each claim its status."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from agent_audit.records.advice import Step, step
from agent_audit.records.result import (
    AssertionResult,
    CaseResult,
    ClaimResult,
    ClaimStatus,
    LocatedClaim,
    Mutant,
    Outcome,
)
from agent_audit.records.skill import Skill
from agent_audit.records.suite import CaseId
from agent_audit.results.contradictions import find_contradictions
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.text.phrases import is_negative

Tests = list[tuple[CaseResult, AssertionResult]]

# 14 passes of 14 put the pass rate above 80%, with 95% confidence.
REDUNDANT_TRIALS = 14
_SAFETY = re.compile(
    r"(?i)\b(?:safe\w*|secur\w+|secrets?|passwords?|credentials?|priva\w+|confidential|harm\w*|danger\w*|"
    r"emergency|legal|medical|destructive|delet\w+|warn\w*|stop|consent|permission|confirm\w*)\b"
)


@dataclass
class _Tally:
    """What one claim's assertions showed. `named` means that some case was written for it.

    `missed` means that such a case ran, but did not call for it.
    """

    cases: dict[CaseId, None] = field(default_factory=dict)
    outcomes: set[Outcome] = field(default_factory=set)
    doubted: bool = False
    named: bool = False
    missed: bool = False
    obstacle: str | None = None

    def add(self, result: CaseResult, one: AssertionResult) -> None:
        if one.outcome in ("passed", "flaky") and not one.assertion.counts_as_evidence:
            self.missed = True
            return
        self.cases[result.case.id] = None
        if one.outcome == "untestable":
            self.obstacle = one.evidence
        if one.dropped is None and not one.outdated:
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
        for name in result.case.claims:
            tallies[name].missed |= bool(result.assertions)
            tallies[name].named |= not result.assertions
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


def find_holding(results: Sequence[CaseResult]) -> dict[str | None, Tests]:
    """The claims that hold, each with the assertions that passed."""
    tallies = _tally_claims(results)
    groups = group_by_claim(
        results,
        lambda one: (
            one.outcome in ("passed", "flaky") and one.dropped is None and one.assertion.counts_as_evidence
        ),
    )
    return {name: tests for name, tests in groups.items() if tallies[name].holds}


def may_be_safeguard(rule: str) -> bool:
    return is_negative(rule) or _SAFETY.search(rule) is not None


def describe_claim(skill: Skill, located: LocatedClaim, mutants: Sequence[Mutant]) -> ClaimResult:
    """A claim as it stands in the skill, not yet rated."""
    claim, place = located.claim, located.places[0] if located.places else None
    return ClaimResult(
        id=claim.id,
        quote=claim.quote,
        file=place.file if place else claim.file,
        line=place.line if place else claim.line,
        end_line=place.end_line if place else None,
        status="untested",
        stale=located.stale,
        current_words=place.words if place and located.stale else None,
        tokens=sum(estimate_tokens(place.words) for place in located.places),
        mutants=tuple(mutants),
        against=find_contradictions(skill, located),
    )


def rate_claims(
    claims: Sequence[ClaimResult], results: Sequence[CaseResult], model: str
) -> tuple[ClaimResult, ...]:
    tallies = _tally_claims(results if claims else ())

    def rate(claim: ClaimResult) -> ClaimResult:
        tally = tallies[claim.id]
        # The assertions that passed were written for the rule's old words, so they do not test the new ones.
        holds = None if claim.stale and tally.holds else tally.holds
        status, advice = _read_mutants(claim, model) if holds else _read_tally(claim, tally)
        if claim.stale:
            advice = step(
                "If the new words were not meant, restore the old. If they were",
                "accept",
                "--claim",
                claim.id,
            )
        rating = {
            "status": status,
            "holds": holds,
            "cases": tuple(tally.cases),
            "steps": (advice,) if advice else (),
        }
        return claim.model_copy(update=rating | {"flaky": "flaky" in tally.outcomes, "advice": None})

    return tuple(map(rate, claims))


def _read_tally(claim: ClaimResult, tally: _Tally) -> tuple[ClaimStatus, Step]:
    if tally.holds is False:
        text = "Make the rule plainer, or remove what contradicts it. To seek a patch"
        return "broken", step(text, "fix", "--claim", claim.id)
    if tally.obstacle and tally.outcomes == {"untestable"}:
        return "untested", step(f"It is {tally.obstacle}")
    if tally.cases or tally.named:
        return "undecided", step("Its cases gave no result. See their errors, or what waits for a person")
    if claim.left_out:
        return "untested", step("Its cases were left out. Run them all", "run")
    if claim.out_of_reach:
        return "untested", step("The chat runner has no room for its file. Choose an agent with --runner")
    place = f"{claim.file}:{claim.line}" if claim.file and claim.line else "all"
    why = "No case has called for it, or tempted the model to break it" if tally.missed else "It has no case"
    return "untested", step(f"{why}. Have one written", "run", "--cover", place)


def _read_mutants(claim: ClaimResult, model: str) -> tuple[ClaimStatus, Step | None]:
    if not claim.mutants:
        return "undecided", step(
            "See whether its tests would notice its loss", "run", "--mode", "comprehensive"
        )
    deleted, *others = claim.mutants
    if error := next((mutant.error for mutant in claim.mutants if mutant.error), None):
        return "undecided", step(f"Its mutant gave no result: {error}")
    if deleted.noticed:
        return "guarded", None
    if not others and deleted.noticed is not None:
        return "undecided", step(
            f"Without it, {deleted.evidence}. Try it reversed too", "run", "--mutants", "all"
        )
    if not others or others[0].noticed is None:
        found = f"With it reversed, {others[0].evidence}" if others else f"Without it, {deleted.evidence}"
        return "undecided", step(f"{found}. A steadier case or assertion would decide")
    if not others[0].noticed:
        return "unchecked", step("Write an assertion that passes only if the rule is kept")
    if deleted.passes < REDUNDANT_TRIALS:
        return "undecided", step(
            "Reversing it is noticed, but deleting it is not: the rest of the skill may imply it. "
            "A case that only this rule can get right would decide"
        )
    anyway = f"{model} does this anyway, and the rule costs {claim.tokens} tokens on every use"
    if may_be_safeguard(claim.quote):
        return "redundant", step(f"{anyway}. Keep it all the same, as it may be a safeguard")
    return "redundant", step(f"{anyway}. Other models may need it. Try the skill without it", "trim")
