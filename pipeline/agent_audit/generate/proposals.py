"""Candidate assertions, from the claims' own words and from the writer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agent_audit.checks.decide import describe_check, find_flaw, needs_tools, run_check
from agent_audit.generate.answers import ProposedAssertion
from agent_audit.records.suite import Assertion, Case, Check, Claim
from agent_audit.records.trial import Answer
from agent_audit.skill.literals import Literal, find_literals
from agent_audit.text.phrases import has_phrase, is_negative, key_words, split_condition

_PHRASE_KINDS = ("contains", "not_contains", "starts_with", "ends_with", "heading", "order")
_VAGUE = re.compile(
    r"(?i)\b(?:is|are|be|looks?|seems?|sounds?) (?:very |clear and )?(?:good|helpful|useful|great|nice|correct|"
    r"appropriate|relevant|accurate|clear|well[- ]\w+|high[- ]quality)(?: and \w+)?\W*$"
)


@dataclass(frozen=True)
class Evidence:
    """What a case's assertions are written from. `claims` are those that may be asserted."""

    case: Case
    message: str
    claims: tuple[Claim, ...]
    answer: Answer
    baseline: Answer | None
    has_tools: bool
    main_file: str

    @property
    def own(self) -> Claim | None:
        return next((claim for claim in self.claims if claim.id == self.case.claim), None)


def may_apply(claim: Claim, case: Case, claims: Sequence[Claim]) -> bool:
    """False where the case plainly does not call for the claim, whatever a writer might say."""
    if claim.always or claim.id == case.claim:
        return True
    condition = key_words(split_condition(claim.rule)[0])
    if not condition:
        return True
    # Words that other rules use too, such as who is asking, do not tell situations apart.
    telling = condition.difference(*(key_words(other.quote) for other in claims if other is not claim))
    return bool((telling or condition) & key_words(" ".join([case.prompt, *case.turns])))


def propose_in_code(evidence: Evidence) -> list[Assertion]:
    """Checks that the case's own claim, and the claims that bind every reply, spell out."""
    return [
        Assertion(text=describe_check(check), claim=claim.id, check=check)
        for claim in sorted(evidence.claims, key=lambda claim: claim is not evidence.own)
        if claim is evidence.own or claim.always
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


def restate(claim: Claim) -> Assertion:
    """The claim itself, for the judge: grounded by construction."""
    words = " ".join(re.sub(r"```\w*|\*\*", "", claim.rule).split())
    return Assertion(text=f"The reply keeps this rule: {words}", claim=claim.id)


def restate_uncovered(evidence: Evidence, present: Sequence[Assertion], least: int) -> list[Assertion]:
    """The case's own claim if nothing tests it yet; then, up to `least` in all, claims that surely apply."""
    own, covered = evidence.own, {assertion.claim for assertion in present}
    if own is None:
        return []
    open_ones = [claim for claim in evidence.claims if claim.id not in covered]
    in_reference = own.file != evidence.main_file
    beside = [
        claim for claim in open_ones if claim.file == own.file and (in_reference or is_negative(claim.rule))
    ]
    others = [claim for claim in open_ones if claim is not own and (claim.always or claim in beside)]
    first = [own] if own in open_ones else []
    return [restate(claim) for claim in first + others[: max(0, least - len(present) - len(first))]]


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


def ground(entry: ProposedAssertion, evidence: Evidence) -> Assertion | None:
    """The writer's proposal as an assertion, unless it is vague or only copies the reply."""
    claim = next((claim for claim in evidence.claims if claim.id.lower() == entry.rule.strip().lower()), None)
    text = " ".join(entry.text.split())
    grounds = claim.rule if claim else f"{evidence.case.expected_output}\n{evidence.case.prompt}"
    name = claim.id if claim else evidence.case.claim
    if not text:
        return (
            restate(claim) if claim else Assertion(text=evidence.case.expected_output or grounds, claim=name)
        )
    if _VAGUE.search(text):
        return None
    if entry.check == "person":
        return Assertion(text=text, claim=name, human_review=True)
    check = _read_check(entry.check, entry.value)
    if check is not None and needs_tools(check) and not evidence.has_tools:
        return None
    if check is not None and not _is_grounded(check, f"{grounds}\n{evidence.case.expected_output}", evidence):
        return None if _copies_the_reply(check, text, evidence) else Assertion(text=text, claim=name)
    return Assertion(text=text, claim=name, check=check)


def _read_check(kind: str, value: str) -> Check | None:
    """None leaves the assertion to the judge."""
    raw: dict[str, Any] = {"kind": kind, "value": value, "loose": kind in _PHRASE_KINDS}
    try:
        if kind == "order":
            raw["value"] = [line.strip() for line in value.splitlines() if line.strip()]
        elif kind == "json_schema":
            raw["value"] = json.loads(value)
        elif kind.endswith("_count"):
            least, dash, most = value.replace(" ", "").partition("-")
            raw = {"kind": kind, "min": int(least or 0) or None, "max": (most or None) if dash else least}
        elif kind in ("tool_used", "tool_unused"):
            tool, _, pattern = value.strip().partition(" ")
            raw = {"kind": "tool_used", "value": tool, "input_match": pattern or None}
            raw |= {"max": 0} if kind == "tool_unused" else {}
        check = Check.model_validate(raw)
    except (ValueError, RecursionError):
        return None
    return None if find_flaw(check) else check


def _phrases(check: Check) -> tuple[str, ...]:
    if check.kind not in _PHRASE_KINDS:
        return ()
    return check.value if isinstance(check.value, tuple) else (str(check.value),)


def _is_grounded(check: Check, grounds: str, evidence: Evidence) -> bool:
    if check.kind == "matches" and run_check(check, Answer(output="")).passed:
        return False
    if check.kind.endswith("_count"):
        return re.search(r"(?i)\d|\b(?:one|single|two|three|four|five|six|ten)\b", grounds) is not None
    return all(has_phrase(f"{grounds}\n{evidence.message}", phrase) for phrase in _phrases(check))


def _copies_the_reply(check: Check, text: str, evidence: Evidence) -> bool:
    return any(
        has_phrase(text, one) and has_phrase(evidence.answer.output or "", one) for one in _phrases(check)
    )
