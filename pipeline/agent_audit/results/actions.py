"""List what the author should look at, worst first."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from agent_audit.records.edit import EditResult
from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult
from agent_audit.records.suite import CaseId
from agent_audit.records.summary import Action
from agent_audit.results.advice import UNFINISHED, advise
from agent_audit.results.claims import Tests, group_by_claim
from agent_audit.results.contradictions import list_contradictions
from agent_audit.text.phrases import count_of, name_cases, shorten

_ORDER = get_args(Action.model_fields["kind"].annotation)
_MOST_CASES_SHOWN = 2
_MOST_CRITERIA_SHOWN = 2


def list_actions(
    results: Sequence[CaseResult], claims: Sequence[ClaimResult], edits: Sequence[EditResult]
) -> tuple[Action, ...]:
    by_id = {claim.id: claim for claim in claims}
    actions = list(_unfinished(results))
    for name, tests in group_by_claim(results, _kind).items():
        groups = [tests] if name is not None else _by_case(tests)
        actions += [action for group in groups for action in _findings(name, by_id.get(name or ""), group)]
    blamed = {action.claim for action in actions if action.kind in ("regression", "failure")}
    # The outcome of an edit says all that there is to say of the claims that it touched.
    blamed |= {
        name for edit in edits if edit.blocking or edit.outcome != "unverified" for name in edit.claims
    }
    actions = [*(_blame_edits(action, edits) for action in actions), *list_contradictions(claims)]
    actions += [action for claim in claims if claim.id not in blamed and (action := _weak_claim(claim))]
    return tuple(sorted(actions, key=lambda action: _ORDER.index(action.kind)))


def _blame_edits(action: Action, edits: Sequence[EditResult]) -> Action:
    """If an edit elsewhere broke the rule, the rule itself needs no fixing."""
    culprits = [
        f"{edit.file}:{edit.line}"
        for edit in edits
        if set(edit.cases) & set(action.cases)
        and action.claim not in edit.claims
        and (action.claim is None or action.claim in edit.broke_claims)
    ]
    if action.kind not in ("regression", "failure") or not culprits:
        return action
    advice = f"The edit at {', '.join(culprits[:3])} did this. If it was not meant, undo it."
    return action.model_copy(update={"advice": advice})


def _by_case(tests: Tests) -> list[Tests]:
    groups: dict[CaseId, Tests] = {}
    for test in tests:
        groups.setdefault(test[0].case.id, []).append(test)
    return list(groups.values())


def _kind(one: AssertionResult) -> str | None:
    if one.outcome == "failed":
        return "accepted" if one.accepted else "regression" if one.regressed else "failure"
    return {"flaky": "flaky", "pending": "review" if one.evidence else None}.get(one.outcome)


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
        yield Action(
            kind=kind,
            title=(name or f"case {found[0][0].case.id}") + (" (stale)" if claim and claim.stale else ""),
            claim=name,
            cases=tuple(group[0][0].case.id for group in groups),
            details=tuple(details),
            advice=advise(kind, claim, *found[0]),
            **_where(claim),
        )


def _show_case(group: Tests, *, with_reply: bool) -> list[str]:
    result = group[0][0]
    lines = [f"case {result.case.id}: {shorten(result.case.prompt, 160)}"]
    lines += [f"  {shorten(one.assertion.text, 200).rstrip('.')}: {one.evidence}" for _, one in group]
    if any(one.assertion not in result.case.assertions for _, one in group):
        criteria = sorted(
            (one for card in result.scorecards for one in card.criteria), key=lambda one: one.mean
        )
        lines += [f"  {one.name} {one.mean:g}: {one.reason}" for one in criteria[:_MOST_CRITERIA_SHOWN]]
    if with_reply and (trial := result.find_trial_behind(group[0][1])):
        lines.append(f"  reply: {shorten(trial.answer.output or '', 300)}")
    return lines


def _unfinished(results: Sequence[CaseResult]) -> Iterator[Action]:
    groups: dict[tuple[Any, str], list[CaseId]] = {}
    for result in results:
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
            kind=kind, title=name_cases(ids), cases=tuple(ids), details=(reason,), advice=UNFINISHED[kind]
        )


def _weak_claim(claim: ClaimResult) -> Action | None:
    if not claim.stale and claim.status not in ("redundant", "unchecked"):
        return None
    missed = [line for mutant in claim.mutants if not mutant.noticed for line in mutant.diff.splitlines()[3:]]
    return Action(
        kind="claim",
        title=f"{claim.id} is {'stale' if claim.stale else claim.status}",
        claim=claim.id,
        cases=claim.cases,
        details=tuple(missed or _wording(claim)),
        advice=claim.advice,
        **_where(claim),
    )
