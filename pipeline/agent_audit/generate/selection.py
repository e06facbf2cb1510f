"""Decide which candidate assertions have earned a place."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.generate.proposals import Evidence, is_spelt_out
from agent_audit.generate.writer import Writer
from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion, Claim
from agent_audit.text.phrases import key_words, split_condition

_MOST_FOR_A_PERSON = 2


@dataclass(frozen=True)
class Candidate:
    """An assertion with its grades on the first reply and on the baseline's."""

    assertion: Assertion
    grade: Grade | None
    baseline: Grade | None


def distinct(assertions: Sequence[Assertion]) -> list[Assertion]:
    kept: list[Assertion] = []
    for assertion in assertions:
        if not any(_same(assertion, other) for other in kept):
            kept.append(assertion)
    return kept


def _same(one: Assertion, other: Assertion) -> bool:
    if one.check is not None and other.check is not None:
        return one.check == other.check or (
            one.claim == other.claim and one.check.kind == other.check.kind == "word_count"
        )
    return key_words(one.text) == key_words(other.text)


async def find_unfairness(assertion: Assertion, evidence: Evidence, writer: Writer) -> str | None:
    """Say why a failure of this assertion should not be held against the skill, or None if it should."""
    claim = next((claim for claim in evidence.claims if claim.id == assertion.claim), None)
    if claim is not None and claim is not evidence.own and not claim.always:
        return "the case was not written for its claim"
    spelt_out = is_spelt_out(assertion, evidence.claims)
    if spelt_out and claim is not None and _surely_applies(claim, evidence):
        return None
    rule = claim.rule if claim else evidence.case.expected_output
    answer = await writer.vet(assertion, rule, evidence.message, evidence.answer.output)
    if not answer.rule_applies:
        return "the message does not call for its claim"
    return None if spelt_out or answer.assertion_fair else "it asks for more than its claim does"


def _surely_applies(claim: Claim, evidence: Evidence) -> bool:
    condition = key_words(split_condition(claim.rule)[0])
    return claim.always or (bool(condition) and condition <= key_words(evidence.message))


def sign(assertion: Assertion) -> Assertion:
    return assertion.model_copy(update={"generated": assertion.fingerprint})


def rank(candidates: Sequence[Candidate], own: str | None, room: int) -> list[Assertion]:
    """The case's own claim first; then broken rules, what the baseline fails, and what code decides."""

    def worth(candidate: Candidate) -> tuple[bool, ...]:
        assertion = candidate.assertion
        fails = candidate.grade is not None and candidate.grade.passed is False
        baseline_passes = candidate.baseline is not None and candidate.baseline.passed is True
        return (
            assertion.human_review,
            assertion.claim != own,
            not fails,
            baseline_passes,
            not assertion.check,
        )

    ordered = [candidate.assertion for candidate in sorted(candidates, key=worth)]
    surplus = [assertion for assertion in ordered if assertion.human_review][_MOST_FOR_A_PERSON:]
    return [sign(assertion) for assertion in ordered if assertion not in surplus][:room]
