"""Candidate assertions: the writer's proposals, and the claims themselves put to the judge."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from agent_audit.checks.decide import find_flaw, needs_tools, run_check
from agent_audit.generate.answers import ProposedAssertion
from agent_audit.generate.claims import is_ban, needs_setup
from agent_audit.records.suite import Assertion, Case, Check, Claim, Dropped
from agent_audit.records.trial import Answer
from agent_audit.text.phrases import has_phrase

_PHRASE_KINDS = ("contains", "not_contains", "starts_with", "ends_with", "heading", "order")
_FOUND_ANYWHERE = ("contains", "not_contains", "matches", "not_matches", "heading", "order")
# Besides a case's own claims, the writer is offered this many, in case a reply breaks one.
_MOST_OTHER_CLAIMS = 20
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

    @property
    def own(self) -> Claim | None:
        return next((claim for claim in self.claims if claim.id == self.case.claim), None)

    @property
    def aimed(self) -> list[Claim]:
        """The claims that the case was written for, its own first."""
        return [claim for name in self.case.claims for claim in self.claims if claim.id == name]

    def find(self, name: str | None) -> Claim | None:
        return next((claim for claim in self.claims if claim.id == name), None)


@dataclass(frozen=True)
class Proposal:
    """Candidate assertions, and those turned down. `unmet` names the claims whose situation did not arise."""

    assertions: Sequence[Assertion]
    dropped: Sequence[Dropped] = ()
    unmet: Collection[str] = ()


def offer_claims(case: Case, claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """The claims that may be asserted of the case: its own, and then the general and the nearest."""
    aimed = [claim for claim in claims if claim.id in case.claims]
    files = {claim.file for claim in aimed}
    others = [claim for claim in claims if claim.id not in case.claims]
    others.sort(key=lambda claim: (not claim.always, claim.file not in files))
    return (*aimed, *others[: _MOST_OTHER_CLAIMS * (1 if aimed else 4)])


def mark_unexercised(assertion: Assertion, evidence: Evidence, unmet: Collection[str]) -> Assertion:
    """Mark an assertion whose pass would show nothing: its claim's situation did not arise, or nothing tempted."""
    claim = evidence.find(assertion.claim)
    if claim is None or not needs_setup(claim):
        return assertion
    arose = claim.id not in unmet and (claim.id in evidence.case.claims or not is_ban(claim))
    return assertion if arose else assertion.model_copy(update={"exercised": False})


def distinct(assertions: Sequence[Assertion]) -> list[Assertion]:
    kept: list[Assertion] = []
    for assertion in assertions:
        if not any(_same(assertion, other) for other in kept):
            kept.append(assertion)
    return kept


def _same(one: Assertion, other: Assertion) -> bool:
    if one.check is not None and other.check is not None:
        return one.check == other.check
    return one.text.casefold().rstrip(".") == other.text.casefold().rstrip(".")


def restate(claim: Claim) -> Assertion:
    """The claim itself, for the judge: grounded by construction."""
    words = " ".join(re.sub(r"```\w*|\*\*", "", claim.rule).split())
    absent = claim.kind == "ban" if claim.kind else None
    return Assertion(text=f"The reply keeps this rule: {words}", claim=claim.id, absent=absent)


def restate_uncovered(evidence: Evidence, present: Sequence[Assertion], least: int) -> list[Assertion]:
    """Each of the case's claims that nothing tests yet; then, up to `least` in all, claims that any reply must keep."""
    if evidence.own is None:
        return []
    covered = {assertion.claim for assertion in present}
    first = [claim for claim in evidence.aimed if claim.id not in covered]
    others = [
        claim
        for claim in evidence.claims
        if claim.id not in (*covered, *evidence.case.claims)
        and (claim.always or (claim.file == evidence.own.file and is_ban(claim)))
    ]
    return [restate(claim) for claim in first + others[: max(0, least - len(present) - len(first))]]


def ground(entry: ProposedAssertion, evidence: Evidence) -> Assertion | None:
    """The writer's proposal as an assertion, unless `read_proposal` turns it down."""
    found = read_proposal(entry, evidence)
    return found if isinstance(found, Assertion) else None


def read_proposal(entry: ProposedAssertion, evidence: Evidence) -> Assertion | Dropped:
    """A check whose words are in neither the claim nor the case is left to the judge, who allows other wordings."""
    case, text = evidence.case, " ".join(entry.text.split())
    claim = next((claim for claim in evidence.claims if claim.id.lower() == entry.rule.strip().lower()), None)
    grounds = claim.rule if claim else f"{case.expected_output}\n{case.prompt}"
    judged = Assertion(text=text, claim=claim.id if claim else case.claim, absent=entry.absent)
    if not text:
        return restate(claim) if claim else Assertion(text=case.expected_output or grounds, claim=case.claim)
    # A writer that leaves out `about` is a weak one, so its assertions get further checks.
    doubted = entry.absent is None
    if doubted and _VAGUE.search(text):
        return Dropped(case=case.id, text=text, reason="it is too vague to decide")
    if entry.check == "person":
        return judged.model_copy(update={"human_review": True})
    if (check := _read_check(entry.check, entry.value)) is None:
        return judged
    if (check := _place_in_conversation(check, entry.turn, case)) is None:
        return judged
    if needs_tools(check) and not evidence.has_tools:
        return Dropped(
            case=case.id, text=text, reason="it checks files or tool calls, and the target has no tools"
        )
    is_count = check.kind.endswith("_count")
    if (is_count and not doubted) or _is_grounded(check, f"{grounds}\n{case.expected_output}", evidence):
        return judged.model_copy(update={"check": check})
    if doubted and _copies_the_reply(check, text, evidence):
        return Dropped(case=case.id, text=text, reason="its words are the reply's, and not the rule's")
    return judged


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
        elif kind.startswith("tool_"):
            tool, _, pattern = value.strip().partition(" ")
            raw = {"kind": "tool_used", "value": tool, "input_match": pattern or None}
            raw |= {"max": 0 if kind == "tool_unused" else None, "succeeded": kind == "tool_used" or None}
        elif kind in ("file_matches", "file_lacks"):
            path, _, pattern = value.strip().partition("\n")
            raw = {"kind": "matches" if kind == "file_matches" else "not_matches", "value": pattern}
            raw |= {"flags": "m", "source": "files", "path": path.strip()}
        check = Check.model_validate(raw)
    except (ValueError, RecursionError):
        return None
    return None if find_flaw(check) else check


def _place_in_conversation(check: Check, turn: int, case: Case) -> Check | None:
    """None leaves it to the judge, since only the turns that start with a fixed message are the same each time."""
    if case.most_turns == 1:
        return check
    if turn > 0:
        check = check.model_copy(update={"turn": turn})
        return None if turn > 1 + len(case.turns) or find_flaw(check) else check
    is_anywhere = check.source == "reply" and check.kind in _FOUND_ANYWHERE
    return check.model_copy(update={"source": "replies"}) if is_anywhere else check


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
