"""Pick the failures of a run that an edit of the skill may mend."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.audit.load import LoadedSkill
from agent_audit.errors import AuditError
from agent_audit.grading.judge import Judge
from agent_audit.records.patch import Item
from agent_audit.records.result import AssertionResult, CaseResult, LocatedClaim
from agent_audit.records.run import Run
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Trial
from agent_audit.results.claims import group_by_claim
from agent_audit.skill.locate import locate_claims
from agent_audit.text.phrases import name_cases, shorten


@dataclass(frozen=True)
class FailingCase:
    """`trial` is one that failed, and `evidence` says how each of the assertions did."""

    case: Case
    assertions: tuple[Assertion, ...]
    evidence: tuple[str, ...]
    trial: Trial


@dataclass(frozen=True)
class Failure:
    located: LocatedClaim
    cases: Sequence[FailingCase]


def start_item(located: LocatedClaim) -> Item:
    claim = located.claim
    place = located.places[0] if located.places else claim
    return Item(title=claim.id, file=place.file, line=place.line, rule=claim.rule)


def find_failures(
    loaded: LoadedSkill, run: Run, judge: Judge, wanted: str | None
) -> tuple[list[Failure], list[Item]]:
    """The failures to work on, and those that are left alone. An accepted one is taken only if it is `wanted`."""
    claims = {one.claim.id: one for one in locate_claims(loaded.skill, loaded.suite.claims)}
    if wanted is not None and wanted not in claims:
        have = shorten(", ".join(claims), 300) or "none"
        raise AuditError(f"--claim {wanted}: the suite has no such rule. Its rules are: {have}.")
    current = {case.key_of(one) for case in loaded.cases for one in case.real_assertions}
    failed = group_by_claim(run.cases, lambda one: one.outcome == "failed" and (wanted or not one.accepted))
    failures, left = [], []
    for name, tests in failed.items():
        if wanted not in (None, name):
            continue
        located = claims.get(name or "")
        if located is None:
            title = name_cases(list(dict.fromkeys(result.case.id for result, _ in tests)))
            reason = 'It is tied to no rule of the skill. Name one in the assertion\'s "claim".'
            left.append(Item(title=title, reason=reason))
            continue
        standing = [(result, one) for result, one in tests if one.key in current and one.dropped is None]
        cases = _group_by_case([test for test in standing if judge.can_accuse(test[1].assertion)])
        if located.stale:
            reason = "Its words have changed. Restore them, or accept the edit."
        elif not standing:
            reason = "The assertions that failed have changed since. Run the audit again."
        elif not cases:
            reason = "Only a small judge says that it failed. Give it a check, or use a capable --judge."
        else:
            failures.append(Failure(located, cases))
            continue
        left.append(start_item(located).ending("left", reason))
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
