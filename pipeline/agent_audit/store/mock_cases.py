"""What the mock wrote into a suite. It is scripted, so a run on real models sets it aside and writes its own."""

from dataclasses import dataclass

from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.store.suite_draft import Draft

_MARK = "[mock] "
_EXPECTED = "[mock] Keeps the rule."
# The mock leaves these empty.
_A_PERSONS_FIELDS = (
    "turns",
    "user",
    "needs",
    "files",
    "inputs",
    "repository",
    "setup",
    "commands",
    "mcp",
    "critical",
)


def has_mock_message(case: Case) -> bool:
    """False once a person has rewritten the message, whatever else they changed."""
    if not case.prompt.startswith(_MARK):
        return False
    as_written = case.model_copy(update={"expected_output": _EXPECTED})
    return case.untouched or as_written.untouched or not case.generated


def is_all_mock(case: Case) -> bool:
    """True if it holds nothing of a person's."""
    has_additions = case.model_extra or any(getattr(case, name) for name in _A_PERSONS_FIELDS)
    return (
        has_mock_message(case)
        and case.untouched
        and not has_additions
        and all(map(_is_ours, case.real_assertions))
    )


def _is_ours(assertion: Assertion) -> bool:
    return assertion.untouched and not assertion.model_extra


@dataclass(frozen=True)
class DropMockWork:
    """Remove the mock's cases, and the claims that it listed. A person's cases keep those that they name.

    A case that was `chosen_with` the mock's replies loses the assertions that no person has touched.
    """

    chosen_with: str

    def apply(self, draft: Draft) -> None:
        kept = [case for case in draft.suite.evals if not is_all_mock(case)]
        for case in filter(is_all_mock, draft.suite.evals):
            draft.remove_case(case)
        for case in kept:
            if case.expected_output == _EXPECTED and not has_mock_message(case):
                draft.set_fields(case, {"expected_output": ""})
            if case.selected_with == self.chosen_with and not has_mock_message(case):
                draft.set_assertions(case, [one for one in case.assertions if not _is_ours(one)])
                draft.set_fields(case, {"selected_on": None, "selected_with": None})
        if len(kept) == len(draft.suite.evals):
            return
        named = {name for case in kept for name in (*case.claims, *(one.claim for one in case.assertions))}
        for claim in draft.suite.claims:
            if claim.id not in named and _was_listed_by_script(claim):
                draft.remove_claim(claim.id)


def _was_listed_by_script(claim: Claim) -> bool:
    """A capable writer says what kind a claim is, and a person gives no line."""
    return claim.kind is None and claim.line is not None and not claim.model_extra
