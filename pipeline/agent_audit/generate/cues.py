"""What English cues suggest about a rule with no `kind`: one listed by a small model, by the mock or by hand.

A capable writer says what each rule means, and none of this is then used to choose its assertions.
"""

from collections.abc import Sequence

from agent_audit.checks.decide import describe_check, run_check
from agent_audit.generate.claims import is_ban, needs_setup
from agent_audit.generate.proposals import Evidence
from agent_audit.records.suite import Assertion, Case, Check, Claim
from agent_audit.skill.literals import Literal, find_literals
from agent_audit.text.phrases import has_phrase, key_words, split_condition


def may_apply(claim: Claim, case: Case, claims: Sequence[Claim]) -> bool:
    """False where the case has none of the words of the claim's condition."""
    message = " ".join([case.prompt, *case.turns])
    return claim.always or claim.id == case.claim or meets_condition(message, claim, claims) is not False


def meets_condition(message: str, claim: Claim, claims: Sequence[Claim]) -> bool | None:
    """Whether the message has some word of the claim's condition. None if no English condition is found."""
    if not (condition := key_words(split_condition(claim.rule)[0])):
        return None
    # Words that other rules use too, such as who is asking, do not tell situations apart.
    telling = condition.difference(*(key_words(other.quote) for other in claims if other is not claim))
    return bool((telling or condition) & key_words(message))


def seems_to_arise(claim: Claim, evidence: Evidence) -> bool:
    """The message must name the claim, or be written for it or for another order of its file."""
    own = evidence.own
    if own is None or own == claim or not needs_setup(claim):
        return True
    is_beside = own.file == claim.file and not is_ban(claim)
    return is_beside or bool(key_words(claim.quote) & key_words(evidence.message))


def find_ordered_words(message: str, claim: Claim) -> str | None:
    """Words in the message that the claim orders the reply to say."""
    ordered = (literal.checks[0].value for literal in find_literals(claim.rule) if literal.ordered)
    return next((one for one in ordered if isinstance(one, str) and has_phrase(message, one)), None)


def propose_in_code(evidence: Evidence) -> list[Assertion]:
    """Checks that the case's claims, and then the claims that bind every reply, spell out in English."""
    general = [claim for claim in evidence.claims if claim.always and claim not in evidence.aimed]
    return [
        Assertion(text=describe_check(check), claim=claim.id, check=check)
        for claim in (*evidence.aimed, *general)
        for literal in find_literals(claim.rule)
        if (check := _choose_check(literal, evidence))
    ]


def is_spelt_out(assertion: Assertion, claims: Sequence[Claim]) -> bool:
    """True when the claim plainly orders just what the check tests, so that failing it breaks the rule."""
    return any(
        literal.ordered and assertion.check in literal.checks
        for claim in claims
        if claim.id == assertion.claim
        for literal in find_literals(claim.rule)
    )


def _choose_check(literal: Literal, evidence: Evidence) -> Check | None:
    for check in literal.checks:
        given = isinstance(check.value, str) and has_phrase(evidence.message, check.value)
        if given and check.kind == "contains":
            return None
        for source in ("reply", "files") if evidence.answer.files else ("reply",):
            placed = check.model_copy(update={"source": source})
            if run_check(placed, evidence.answer).passed:
                return placed if literal.ordered or not _baseline_passes(placed, evidence) else None
    # The loosest form, so that a broken rule is not confused with another wording of a kept one.
    return literal.checks[-1] if literal.ordered and not evidence.answer.files else None


def _baseline_passes(check: Check, evidence: Evidence) -> bool:
    if evidence.baseline is None:
        return False
    text = evidence.baseline.output or evidence.baseline.partial
    return bool(run_check(check, evidence.baseline.model_copy(update={"output": text})).passed)
