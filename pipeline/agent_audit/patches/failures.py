"""Pick the failures of a run that an edit of the skill may mend."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from agent_audit.audit.load import LoadedSkill
from agent_audit.errors import AuditError
from agent_audit.grading.judge import Judge
from agent_audit.patches.changes import overlap
from agent_audit.records.patch import Item
from agent_audit.records.result import AssertionResult, CaseResult, LocatedClaim, Place
from agent_audit.records.run import Run
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.records.trial import Trial
from agent_audit.results.claims import group_by_claim
from agent_audit.skill.locate import locate_claims
from agent_audit.text.phrases import name_cases, shorten
from agent_audit.variants.compare import MUTANT, Policy


@dataclass(frozen=True)
class FailingCase:
    """`trial` is one that failed, and `evidence` says how each of the assertions did."""

    case: Case
    assertions: tuple[Assertion, ...]
    evidence: tuple[str, ...]
    trial: Trial


@dataclass(frozen=True)
class Effort:
    """The trials that each edit gets on the failing cases, and those that prove the chosen one."""

    choice_trials: int
    proof: Policy

    def count_trials(self, edits: int) -> int:
        return edits * self.choice_trials + sum(self.proof.looks[-1])


# For a failure that shows in every trial, and for a fault that shows only in some.
CONFIRMED = Effort(3, Policy(((8, 8),), MUTANT.drop_p, every=True))
OCCASIONAL = Effort(4, Policy(((8, 8), (16, 16)), MUTANT.drop_p, every=True))


@dataclass(frozen=True)
class Failure:
    """`located` is None if no rule covers it. A `complaint` has a `job`, which a reply that does less fails."""

    item: Item
    located: LocatedClaim | None
    cases: Sequence[FailingCase]
    complaint: str | None = None
    job: Assertion | None = None

    @property
    def effort(self) -> Effort:
        return OCCASIONAL if self.complaint else CONFIRMED

    @property
    def rule(self) -> str:
        return self.located.claim.rule if self.located else self.cases[0].assertions[0].text

    @property
    def places(self) -> Sequence[Place]:
        return self.located.places if self.located else ()

    def list_fixed_claims(self, loaded: LoadedSkill, against: Place | None) -> list[Claim]:
        """Those that a repair may not reword. Only a complaint outranks another of the author's rules."""
        blamed = [*self.places, *([against] if against and self.complaint else [])]
        located = locate_claims(loaded.skill, loaded.suite.claims)
        return [one.claim for one in located if not any(overlap(a, b) for a in blamed for b in one.places)]


def start_item(located: LocatedClaim) -> Item:
    claim = located.claim
    place = located.places[0] if located.places else claim
    return Item(title=claim.id, file=place.file, line=place.line, rule=claim.rule)


def find_claim(loaded: LoadedSkill, wanted: str) -> LocatedClaim:
    for located in locate_claims(loaded.skill, loaded.suite.claims):
        if located.claim.id == wanted:
            return located
    have = shorten(", ".join(one.id for one in loaded.suite.claims), 300) or "none"
    raise AuditError(f"--claim {wanted}: the suite has no such rule. Its rules are: {have}.")


def find_failures(
    loaded: LoadedSkill, run: Run, judge: Judge, wanted: str | None
) -> tuple[list[Failure], list[Item]]:
    """The failures to work on, and those that are left alone. An accepted one is taken only if it is `wanted`."""
    claims = {one.claim.id: one for one in locate_claims(loaded.skill, loaded.suite.claims)}
    if wanted is not None:
        find_claim(loaded, wanted)
    current = {case.key_of(one) for case in loaded.cases for one in case.real_assertions}
    failed = group_by_claim(run.cases, lambda one: one.outcome == "failed" and (wanted or not one.accepted))
    failures, left = [], []
    for name, tests in failed.items():
        if wanted not in (None, name):
            continue
        located = claims.get(name or "")
        # With no rule to tie them together, each case is a failure of its own.
        for some in (
            [tests] if located else [list(same) for _, same in groupby(tests, lambda t: t[0].case.id)]
        ):
            item = start_item(located) if located else Item(title=name_cases([some[0][0].case.id]))
            standing = [(result, one) for result, one in some if one.key in current and one.dropped is None]
            cases = _group_by_case([test for test in standing if judge.can_accuse(test[1].assertion)])
            if located and located.stale:
                reason = "Its words have changed. Restore them, or accept the edit."
            elif not standing:
                reason = "The assertions that failed have changed since. Run the audit again."
            elif not cases:
                reason = "Only a small judge says that it failed. Give it a check, or use a capable --judge."
            else:
                failures.append(Failure(item, located, cases))
                continue
            left.append(item.ending("left", reason))
    return failures, [*left, *_list_errors(run, wanted)]


def _list_errors(run: Run, wanted: str | None) -> list[Item]:
    """A case with no result may hide a failure, so the search cannot say that there is none."""
    errored = [one.case for one in run.cases if one.verdict == "errored"]
    ids = [case.id for case in errored if wanted in (None, *map(case.claim_of, case.assertions))]
    reason = "An error says nothing about the skill. Finish the audit with `agent-audit run PATH --resume`."
    if not run.cases:
        return [Item(title=f"run {run.number}", outcome="incomplete", reason=reason)]
    return [Item(title=name_cases(ids), outcome="incomplete", reason=reason)] if ids else []


def _group_by_case(tests: Sequence[tuple[CaseResult, AssertionResult]]) -> list[FailingCase]:
    cases = []
    for result in {result.case.id: result for result, _ in tests}.values():
        ones = [one for other, one in tests if other.case.id == result.case.id]
        if (trial := result.find_trial_behind(ones[0])) is not None:
            assertions, evidence = tuple(one.assertion for one in ones), tuple(one.evidence for one in ones)
            cases.append(FailingCase(result.case, assertions, evidence, trial))
    return cases
