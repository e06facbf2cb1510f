"""Decide which candidate assertions have earned a place."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.checks.decide import needs_tools
from agent_audit.generate.claims import is_ban
from agent_audit.generate.proposals import Evidence
from agent_audit.generate.writer import Writer
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion, Claim
from agent_audit.text.phrases import key_words, split_condition

_MOST_FOR_A_PERSON = 2
_NOT_CALLED_FOR = "the message does not call for its rule"


@dataclass(frozen=True)
class GradedAssertion:
    """An assertion with its grades on the first reply and on the baseline's."""

    assertion: Assertion
    grade: Grade | None
    baseline: Grade | None

    @property
    def fails(self) -> bool:
        return self.grade is not None and self.grade.passed is False


async def find_unfairness(
    assertion: Assertion, evidence: Evidence, writer: Writer, finding: str = ""
) -> str | None:
    """Say why a failure of this assertion should not be held against the skill, or None if it should.

    `finding` is the evidence of the failure.
    """
    claim = evidence.find(assertion.claim)
    # Breaking a ban is a real failure even if the message did not invite it, so bans are not excused.
    if not assertion.exercised and claim is not None and not is_ban(claim):
        return _NOT_CALLED_FOR
    spelt_out = writer.spells_out(assertion, evidence.claims)
    if spelt_out and claim is not None and _surely_applies(claim, evidence):
        return None
    rule = claim.rule if claim else evidence.case.expected_output
    work = assistant_side(evidence.answer)
    if finding and assertion.check is not None and needs_tools(assertion.check):
        work += f"\n\n[What the check found]\n{finding}"
    answer = await writer.vet(assertion, rule, evidence.message, work)
    if not answer.rule_applies:
        return _NOT_CALLED_FOR
    if answer.took_a_tool:
        return "its rule takes a tool or another skill, which the trial lacked"
    return None if spelt_out or answer.assertion_fair else "it asks for more than its rule does"


def _surely_applies(claim: Claim, evidence: Evidence) -> bool:
    condition = key_words(split_condition(claim.rule)[0])
    return claim.always or (bool(condition) and condition <= key_words(evidence.message))


def sign(assertion: Assertion) -> Assertion:
    return assertion.model_copy(update={"generated": assertion.fingerprint})


def rank(candidates: Sequence[GradedAssertion], evidence: Evidence, least: int, room: int) -> list[Assertion]:
    """Broken rules first, then one assertion for each of the case's claims, then the rest.

    One that shows nothing new, as of a general rule that other cases assert, only makes up the `least`.
    """
    aimed, own = evidence.case.claims, evidence.case.claim

    def worth(candidate: GradedAssertion) -> tuple[bool, ...]:
        baseline_passes = candidate.baseline is not None and candidate.baseline.passed is True
        return (
            candidate.assertion.human_review,
            not candidate.fails,
            baseline_passes,
            not candidate.assertion.check,
        )

    def is_filler(one: Assertion) -> bool:
        claim = evidence.find(one.claim)
        return (
            bool(aimed)
            and one.claim not in aimed
            and claim is not None
            and (claim.always or not one.exercised)
        )

    ordered = sorted(candidates, key=worth)
    firsts = {candidate.assertion.claim: candidate for candidate in reversed(ordered)}

    def need(candidate: GradedAssertion) -> tuple[bool, ...]:
        one = candidate.assertion
        is_first = firsts[one.claim] is candidate
        leads = is_first and one.claim == own
        return (
            not leads,
            not candidate.fails,
            is_filler(one),
            not one.exercised,
            not is_first,
            one.claim not in aimed,
        )

    kept: list[Assertion] = []
    for candidate in sorted(ordered, key=need):
        one = candidate.assertion
        people_busy = one.human_review and sum(other.human_review for other in kept) >= _MOST_FOR_A_PERSON
        if not people_busy and len(kept) < (
            min(least, room) if is_filler(one) and not candidate.fails else room
        ):
            kept.append(one)
    return sorted(kept, key=lambda one: (one.human_review, one.claim != own))
