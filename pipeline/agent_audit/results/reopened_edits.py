"""Take back the blame on an edit once the failures that it was blamed for are gone."""

from collections.abc import Sequence

from agent_audit.records.edit import EditResult
from agent_audit.records.result import CaseResult

_REASON = "the cases that it broke pass now that they are graded again, and it has had no test of its own"


def reopen_edits(edits: Sequence[EditResult], results: Sequence[CaseResult]) -> tuple[EditResult, ...]:
    """A person's verdict or a new grading can clear a failure after the edit was traced from it."""
    if not any(edit.cases for edit in edits):
        return tuple(edits)
    failures = {
        (result.case.id, result.case.claim_of(one.assertion))
        for result in results
        for one in result.assertions
        if one.outcome == "failed"
    }

    def reopen(edit: EditResult) -> EditResult:
        left = tuple(
            c for c in edit.cases if any((c, name) in failures for name in (*edit.broke_claims, None))
        )
        if edit.outcome != "broke" or left == edit.cases:
            return edit
        cleared = {"outcome": "unverified", "reason": _REASON, "broke_claims": (), "assertion": None}
        return edit.model_copy(update={"cases": left, **({} if left else cleared)})

    return tuple(map(reopen, edits))
