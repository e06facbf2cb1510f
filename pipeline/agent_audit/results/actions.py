"""List what the author should look at, worst first."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from agent_audit.records.change import Change
from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult
from agent_audit.records.status import MEANINGS, Status
from agent_audit.records.suite import CaseId
from agent_audit.records.summary import Action
from agent_audit.results.advice import UNFINISHED, advise
from agent_audit.results.claims import Tests, group_by_claim
from agent_audit.results.contradictions import list_contradictions
from agent_audit.text.phrases import count_of, name_cases, shorten

_ORDER = get_args(Action.model_fields["kind"].annotation)
_READINGS: dict[str, tuple[Status, str]] = {
    "regression": ("failed", "It passed before"),
    "failure": ("failed", ""),
    "error": ("errored", ""),
    "untestable": ("not run", ""),
    "review": ("undecided", "It waits for a person"),
    "flaky": ("flaky", "It passes only some of the time, which does not fail the run"),
    "accepted": ("accepted", "It still fails, but does not fail the run"),
    "inherited": ("accepted", "It fails without this commit too, so it does not fail the review"),
    "outdated": ("accepted", "Its test is of the old words, which were changed on purpose"),
    "fixed": ("fixed", "It failed before, and passes now"),
}
_NOT_NEW = "It fails without these edits too"
_LAPSED = " (your verdict was on an earlier reply, and does not cover this one)"
_MOST_CASES_SHOWN = 2
_MOST_CRITERIA_SHOWN = 2


def list_actions(
    results: Sequence[CaseResult], claims: Sequence[ClaimResult], changes: Sequence[Change]
) -> tuple[Action, ...]:
    by_id = {claim.id: claim for claim in claims}
    actions = [*_unfinished(results), *_fixed(results)]
    for name, tests in group_by_claim(results, _kind).items():
        groups = [tests] if name is not None else _by_case(tests)
        actions += [action for group in groups for action in _findings(name, by_id.get(name or ""), group)]
    blamed = {
        action.claim
        for action in actions
        if action.kind in ("regression", "failure", "inherited", "outdated")
    }
    # A rule that a change touched is reported with that change, and not again by itself.
    blamed |= {name for change in changes for name in change.claims}
    actions += list_contradictions(claims)
    actions += [action for claim in claims if claim.id not in blamed and (action := _weak_claim(claim))]
    return tuple(sorted(actions, key=lambda action: _ORDER.index(action.kind)))


def _by_case(tests: Tests) -> list[Tests]:
    groups: dict[CaseId, Tests] = {}
    for test in tests:
        groups.setdefault(test[0].case.id, []).append(test)
    return list(groups.values())


def _kind(one: AssertionResult) -> str | None:
    if one.outcome == "failed":
        marks = {
            "outdated": one.outdated,
            "accepted": one.accepted,
            "inherited": one.inherited,
            "regression": one.regressed,
        }
        return next((kind for kind, on in marks.items() if on), "failure")
    return {"flaky": "flaky", "pending": "review" if one.evidence else None}.get(one.outcome)


def _read(kind: str, reason: str | None = None) -> dict[str, Any]:
    status, usual = _READINGS[kind]
    return {"kind": kind, "status": status, "reason": reason or usual}


def _where(claim: ClaimResult | None) -> dict[str, Any]:
    return {"file": claim.file, "line": claim.line} if claim else {}


def _wording(claim: ClaimResult) -> list[str]:
    if not claim.stale:
        return [f"rule: {shorten(claim.quote, 200)}"]
    return [f"was: {shorten(claim.quote, 200)}", f"now: {shorten(claim.current_words or '(gone)', 200)}"]


def _findings(name: str | None, claim: ClaimResult | None, tests: Tests) -> Iterator[Action]:
    for kind in _ORDER:
        if not (found := [test for test in tests if _kind(test[1]) == kind]):
            continue
        details = _wording(claim) if claim else []
        groups = _by_case(found)
        for group in groups[:_MOST_CASES_SHOWN]:
            details += _show_case(group, with_reply=kind in ("regression", "failure"))
        if rest := groups[_MOST_CASES_SHOWN:]:
            details.append(f"and {count_of(len(rest), 'more case')}")
        is_old = all(one.failed_earlier_too for _, one in found)
        yield Action(
            **_read(kind, _NOT_NEW if is_old and kind in ("regression", "failure") else None),
            title=name or f"case {found[0][0].case.id}",
            claim=name,
            cases=tuple(group[0][0].case.id for group in groups),
            details=tuple(details),
            evidence=tuple(_list_evidence(groups[0])),
            steps=advise(kind, claim, *found[0]),
            **_where(claim),
        )


def _show_case(group: Tests, *, with_reply: bool) -> list[str]:
    result, first = group[0]
    lines = _list_evidence(group)
    if with_reply and (trial := result.find_trial_behind(first)):
        lines.append(f"reply: {shorten(trial.answer.output or '', 300)}")
    return [f"case {result.case.id}: {shorten(result.case.prompt, 160)}", *(f"  {line}" for line in lines)]


def _list_evidence(group: Tests) -> list[str]:
    """What was wrong in one case."""
    result = group[0][0]
    lines = [
        f"{shorten(one.assertion.text, 200).rstrip('.')}: {one.evidence}{_LAPSED * one.lapsed}"
        for _, one in group
    ]
    if any(one.assertion not in result.case.assertions for _, one in group):
        criteria = sorted(
            (one for card in result.scorecards for one in card.criteria), key=lambda one: one.mean
        )
        lines += [f"{one.name} {one.mean:g}: {one.reason}" for one in criteria[:_MOST_CRITERIA_SHOWN]]
    return lines


def _unfinished(results: Sequence[CaseResult]) -> Iterator[Action]:
    groups: dict[tuple[Any, str], list[CaseId]] = {}
    for result in results:
        if result.verdict == "untestable" and result.case.main_job:
            continue  # It is listed with the tests that were not run.
        if result.verdict in ("errored", "untestable"):
            kind = "error" if result.verdict == "errored" else "untestable"
            groups.setdefault((kind, result.reason or ""), []).append(result.case.id)
        else:
            for reason in dict.fromkeys(
                one.evidence for one in result.assertions if one.outcome == "untestable"
            ):
                groups.setdefault(("untestable", reason), []).append(result.case.id)
    for (kind, reason), ids in groups.items():
        yield Action(
            **_read(kind, reason), title=name_cases(ids), cases=tuple(ids), steps=(UNFINISHED[kind],)
        )


def _is_fixed(result: CaseResult) -> bool:
    return all(one.outcome not in ("failed", "flaky") for one in result.assertions) and any(
        one.fixed for one in result.assertions
    )


def _fixed(results: Sequence[CaseResult]) -> Iterator[Action]:
    if ids := [result.case.id for result in results if _is_fixed(result)]:
        yield Action(**_read("fixed"), title=name_cases(ids), cases=tuple(ids))


def _weak_claim(claim: ClaimResult) -> Action | None:
    if not claim.stale and claim.status not in ("redundant", "unchecked"):
        return None
    status: Status = (
        "undecided" if claim.stale else "redundant" if claim.status == "redundant" else "unchecked"
    )
    reason = (
        "Its words have changed since its tests were written" if claim.stale else MEANINGS[status].rstrip(".")
    )
    # The lines around an edit are left out: a bullet among them would read as a deletion.
    lines = (line for mutant in claim.mutants if not mutant.noticed for line in mutant.diff.splitlines()[3:])
    missed = list(dict.fromkeys(line for line in lines if line.startswith(("-", "+"))))
    return Action(
        kind="claim",
        title=claim.id,
        status=status,
        reason=reason,
        claim=claim.id,
        cases=claim.cases,
        details=tuple(missed or _wording(claim)),
        steps=claim.steps,
        **_where(claim),
    )
