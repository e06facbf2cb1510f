"""The changes that a step may propose to the suite.

Each is applied to the file as it then stands. Where a person or another audit got there first, theirs stays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from agent_audit.records.services import McpTool
from agent_audit.records.suite import (
    NO_OUTPUT_EVIDENCE,
    NO_OUTPUT_TEXT,
    PLANNED_PROMPT,
    Assertion,
    Case,
    Claim,
    Dropped,
    Picture,
)
from agent_audit.store.suite import is_real
from agent_audit.store.suite_draft import Draft, to_json


class SuiteEdit(Protocol):
    def apply(self, draft: Draft) -> None: ...


@dataclass(frozen=True)
class AddCases:
    """Store new cases with their claims, unless the suite no longer has the `known` number of cases."""

    known: int
    cases: Sequence[Case]
    claims: Sequence[Claim] = ()

    def apply(self, draft: Draft) -> None:
        stored = draft.suite.evals
        # An unfinished plan is finished first. It may be that of another audit, which is under way.
        second_plan = any(case.planned for case in stored) and any(case.planned for case in self.cases)
        if sum(map(is_real, stored)) == self.known and not second_plan:
            draft.add_claims(self.claims)
            draft.add_cases(self.cases)


@dataclass(frozen=True)
class SetUnread:
    unread: Mapping[str, int]

    def apply(self, draft: Draft) -> None:
        draft.set_unread(self.unread)


@dataclass(frozen=True)
class SetSupplies:
    """Name the sandbox's packages and programs. A list that the suite already has stays, even an empty one."""

    packages: Sequence[str]
    programs: Sequence[str] | None

    def apply(self, draft: Draft) -> None:
        if self.packages:
            draft.set_default("packages", list(self.packages))
        if self.programs is not None:
            draft.set_default("programs", list(self.programs))


@dataclass(frozen=True)
class AddTools:
    """Store stand-in MCP tools. Those that the suite already has stay as they are."""

    servers: Mapping[str, Mapping[str, McpTool]]

    def apply(self, draft: Draft) -> None:
        draft.add_tools(self.servers)


def hold_place(claim: Claim, *others: Claim) -> Case:
    return Case(id=0, claim=claim.id, also=tuple(other.id for other in others), prompt=PLANNED_PROMPT)


@dataclass(frozen=True)
class FillCase:
    """Put a written case in its planned place. With none, or a repeat of another, give the place up."""

    planned: Case
    case: Case | None

    def apply(self, draft: Draft) -> None:
        if (stored := draft.case(self.planned)) is None or not stored.planned:
            return
        if self.case is None or any(other.prompt == self.case.prompt for other in draft.suite.evals):
            draft.remove_case(stored)
        else:
            draft.fill_case(stored, self.case)


@dataclass(frozen=True)
class SetAssertions:
    """Replace the assertions of `before` with those of `after`, which also says what they were chosen on."""

    before: Case
    after: Case
    dropped: Sequence[Dropped] = ()

    def apply(self, draft: Draft) -> None:
        if (stored := draft.case(self.before)) and stored.real_assertions == self.before.real_assertions:
            draft.set_assertions(stored, self.after.assertions)
            chosen = {"selected_on": list(self.after.selected_on), "selected_with": self.after.selected_with}
            draft.set_fields(stored, chosen)
            draft.note_dropped(self.dropped)


@dataclass(frozen=True)
class AddAssertion:
    case: Case
    assertion: Assertion
    selected_on: Sequence[str]

    def apply(self, draft: Draft) -> None:
        if (stored := draft.case(self.case)) and self.assertion not in stored.assertions:
            draft.set_assertions(stored, [*stored.assertions, self.assertion])
            draft.set_fields(
                stored, {"selected_on": list(dict.fromkeys([*stored.selected_on, *self.selected_on]))}
            )


@dataclass(frozen=True)
class MarkSilent:
    """A case that has no assertions and gave no output gets the protocol's placeholder."""

    case: Case

    def apply(self, draft: Draft) -> None:
        if (stored := draft.case(self.case)) and not stored.real_assertions:
            no_output = Assertion(text=NO_OUTPUT_TEXT, passed=False, evidence=NO_OUTPUT_EVIDENCE)
            draft.set_assertions(stored, [no_output])


@dataclass(frozen=True)
class SetImage:
    case: Case
    file: str
    url: str | None

    def apply(self, draft: Draft) -> None:
        if (stored := draft.case(self.case)) is None or stored.image is None:
            return
        draft.set_fields(
            stored, {"image": to_json(Picture(file=self.file, url=self.url, query=stored.image.query))}
        )
        if self.url and self.url not in stored.prompt and stored.untouched:
            linked = stored.model_copy(update={"prompt": f"{stored.prompt}\n\n{self.url}"})
            draft.set_fields(stored, {"prompt": linked.prompt, "generated": linked.fingerprint})


@dataclass(frozen=True)
class SetPurpose:
    """Say anew which claim a generated case tests. One that is left with nothing to test is removed."""

    case: Case
    claim: str | None
    expected_output: str

    def apply(self, draft: Draft) -> None:
        if (stored := draft.case(self.case)) is None or not stored.untouched:
            return
        if self.claim is None and not stored.real_assertions and not stored.model_extra:
            draft.remove_case(stored)
        else:
            fields = {"claim": self.claim, "expected_output": self.expected_output}
            draft.set_fields(stored, fields | {"generated": stored.model_copy(update=fields).fingerprint})


@dataclass(frozen=True)
class ReplaceClaim:
    """With no `successor`, the claim is removed, and what a person wrote for it no longer names it."""

    id: str
    successor: Claim | None

    def apply(self, draft: Draft) -> None:
        if self.successor is None:
            draft.remove_claim(self.id)
            for case in draft.suite.evals:
                draft.forget_claim(case, self.id)
        else:
            draft.set_claim(self.id, dict.fromkeys(Claim.model_fields) | to_json(self.successor))


@dataclass(frozen=True)
class KeepCase:
    """Add a case as a person's own, or hand over the stored one that has the same input."""

    case: Case
    claim: str | None
    expected: Sequence[str]

    def apply(self, draft: Draft) -> None:
        stored = next((other for other in draft.suite.evals if other.stimulus == self.case.stimulus), None)
        case = stored or self.case
        kept = [one.model_copy(update={"generated": None}) for one in case.real_assertions]
        kept += [Assertion(text=text) for text in self.expected if all(text != one.text for one in kept)]
        marks = {"generated": None, "claim": self.claim or case.claim}
        if stored is None:
            draft.add_cases([case.model_copy(update={**marks, "assertions": tuple(kept)})])
        else:
            draft.set_fields(stored, marks)
            draft.set_assertions(stored, kept)
