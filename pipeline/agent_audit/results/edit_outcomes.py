"""Keep each change in step with the graded cases, and each edit with its change."""

from collections.abc import Sequence

from agent_audit.records.change import Change, ChangeFinding
from agent_audit.records.edit import EditOutcome, EditResult
from agent_audit.records.result import CaseResult

_REOPENED = (
    "The cases that it made fail pass now that they are graded again, and it has had no test of its own."
)
_OUTCOMES: dict[ChangeFinding, EditOutcome] = {
    "lost": "broke",
    "side-effect": "broke",
    "not-obeyed": "fails",
    "kept-anyway": "kept",
    "works": "holds",
    "no-difference": "holds",
    "still-stated": "kept",
    "wording": "kept",
    "accepted": "accepted",
}
_SHOWN_CHARS = 4000


def reopen_changes(changes: Sequence[Change], results: Sequence[CaseResult]) -> tuple[Change, ...]:
    """A person's verdict or a new grading can clear a failure after a change was traced from it."""
    if not any(change.cases for change in changes):
        return tuple(changes)
    failures = {
        (result.case.id, result.case.claim_of(one.assertion))
        for result in results
        for one in result.assertions
        if one.outcome == "failed"
    }
    texts = {one.assertion.text for result in results for one in result.assertions}

    def reopen(change: Change) -> Change:
        left = tuple(
            c for c in change.cases if any((c, name) in failures for name in (*change.broke_claims, None))
        )
        # A drop that code found in the replies is of no stored assertion, so nobody can overrule it.
        if left == change.cases or change.assertion not in texts:
            return change
        cleared = {
            "finding": "undecided",
            "reason": _REOPENED,
            "broke_claims": (),
            "assertion": None,
            "tried": None,
        }
        return change.model_copy(update={"cases": left, **({} if left else {**cleared, "try_with": "again"})})

    return tuple(sorted(map(reopen, changes), key=lambda change: change.rank))


def describe_edits(edits: Sequence[EditResult], changes: Sequence[Change]) -> tuple[EditResult, ...]:
    """Each edit has its change's outcome. Only the first of them has the replies."""
    owners = {name: change for change in changes for name in change.edits}

    def describe(edit: EditResult) -> EditResult:
        if (change := owners.get(edit.id)) is None:
            return edit
        outcome, tried = _OUTCOMES.get(change.finding, "unverified"), change.tried
        if change.finding == "wording" and tried is None:
            outcome = "unverified" if change.try_with else "no-rule"
        shown = (
            (tried.before_reply, tried.after_reply) if tried and edit.id == change.edits[0] else (None, None)
        )
        before, after = (reply and reply[:_SHOWN_CHARS] for reply in shown)
        facts = change.model_dump(
            include={"blocking", "reason", "cases", "broke_claims", "prompt", "assertion"}
        )
        same_meaning = change.kind in ("wording", "moved") or change.still_stated is not None
        return edit.model_copy(
            update={
                **facts,
                "outcome": outcome,
                "same_meaning": same_meaning,
                "before": before,
                "after": after,
            }
        )

    return tuple(map(describe, edits))
