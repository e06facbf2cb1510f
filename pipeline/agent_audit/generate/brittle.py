"""Take out a generated assertion that fresh trials show to be brittle, and keep the reason.

Only an untouched, unconfirmed assertion can go, and only under the skill and target that it was chosen
with. Anything more would explain a regression away.
"""

from collections.abc import Sequence
from dataclasses import replace

from agent_audit.audit.context import Session
from agent_audit.generate.assertions import gather_evidence
from agent_audit.generate.proposals import is_spelt_out, restate
from agent_audit.generate.selection import find_unfairness, sign
from agent_audit.records.call import CallError
from agent_audit.records.result import AssertionResult
from agent_audit.records.suite import Case, Dropped
from agent_audit.trials.case_trials import Arms


async def drop_brittle(
    session: Session, case: Case, arms: Arms, results: Sequence[AssertionResult]
) -> list[AssertionResult]:
    """A dropped assertion stays in this run's statistics, as flaky: leaving it out would flatter the skill."""
    if case.selected_with != session.setting:
        return list(results)
    judged = []
    for result in results:
        if reason := await _find_reason(session, case, arms, result):
            evidence = f"{result.evidence}; not held against the skill, since {reason}"
            result = result.model_copy(update={"outcome": "flaky", "evidence": evidence, "dropped": reason})
        judged.append(result)
    if session.may_write and any(result.dropped for result in judged):
        _remove(session, case, [result for result in judged if result.dropped])
    return judged


async def _find_reason(session: Session, case: Case, arms: Arms, result: AssertionResult) -> str | None:
    assertion, claims = result.assertion, session.loaded.suite.claims
    if (
        result.outcome not in ("failed", "flaky")
        or not assertion.untouched
        or is_spelt_out(assertion, claims)
    ):
        return None
    before = session.history.standing.results.get(result.key)
    own = [grade for grade in result.grades if grade.arm == "skill"]
    chosen_now = any(grade.passed and grade.trial_id in case.selected_on for grade in own)
    if not (before.provisional if before else chosen_now):
        return None
    fresh = [grade for grade in own if grade.trial_id not in case.selected_on and grade.passed is not None]
    never_again = len(fresh) > 2 and not any(grade.passed for grade in fresh)
    if never_again and (assertion.check is not None or session.judge.asker.profile.small):
        return "it passed only on the trial that selected it"
    failing = {grade.trial_id for grade in fresh if not grade.passed}
    if not failing or not (never_again or session.options.mode == "comprehensive"):
        return None
    answer = next(trial.answer for trial in arms.trials if trial.id in failing)
    evidence = replace(gather_evidence(session, case, arms, claims), answer=answer)
    try:
        return await find_unfairness(assertion, evidence, session.briefing.system, session.writer)
    except CallError:
        return None


def _remove(session: Session, case: Case, results: Sequence[AssertionResult]) -> None:
    """A check of the case's own claim is rewritten as a question for the judge."""
    gone = [result.assertion for result in results]
    with session.edit() as draft:
        if (stored := draft.case(case)) is None:
            return
        kept = [assertion for assertion in stored.assertions if assertion not in gone]
        own = [claim for claim in draft.suite.claims if claim.id == case.claim]
        was_checked = any(assertion.check and assertion.claim == case.claim for assertion in gone)
        if own and was_checked and all(assertion.claim != case.claim for assertion in kept):
            kept.insert(0, sign(restate(own[0])))
        draft.set_assertions(stored, kept)
        draft.note_dropped(
            [Dropped(case=case.id, text=r.assertion.text, reason=r.dropped or "") for r in results]
        )
