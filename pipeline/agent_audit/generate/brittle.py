"""Take out a generated assertion that fresh trials show to be brittle, and keep the reason.

Only an untouched, unconfirmed assertion can go, and only under the skill and target that it was chosen
with. Anything more would explain a regression away.
"""

from collections.abc import Sequence
from dataclasses import replace

from agent_audit.generate.assertions import gather_evidence
from agent_audit.generate.claims import with_its_list
from agent_audit.generate.cues import is_spelt_out
from agent_audit.generate.proposals import restate
from agent_audit.generate.selection import find_unfairness, sign
from agent_audit.generate.writer import Writer
from agent_audit.grading.confirm import Grader
from agent_audit.records.call import CallError
from agent_audit.records.result import SKILL, AssertionResult
from agent_audit.records.suite import Case, Claim, Dropped
from agent_audit.store.suite_edits import SetAssertions
from agent_audit.trials.case_trials import CaseTrials


async def find_brittle(
    writer: Writer,
    grader: Grader,
    case: Case,
    trials: CaseTrials,
    results: Sequence[AssertionResult],
    claims: Sequence[Claim],
    *,
    thorough: bool,
) -> tuple[list[AssertionResult], list[SetAssertions]]:
    """A dropped assertion stays in this run's statistics, as flaky: leaving it out would flatter the skill.

    With `thorough`, the writer also looks at those that fail only now and then.
    """

    async def find_reason(result: AssertionResult) -> str | None:
        assertion, before = result.assertion, grader.history.last.results.get(result.key)
        own = [grade for grade in result.grades if grade.arm == SKILL and grade.passed is not None]
        chosen_now = any(grade.passed and grade.trial_id in case.selected_on for grade in own)
        ours = (
            assertion.untouched
            and case.selected_with == writer.setting
            and not is_spelt_out(assertion, claims)
        )
        if (
            result.outcome not in ("failed", "flaky")
            or not ours
            or result.reviewed
            or not (before.provisional if before else chosen_now)
        ):
            return None
        fresh = [grade for grade in own if grade.trial_id not in case.selected_on]
        never_again = len(fresh) > 2 and not any(grade.passed for grade in fresh)
        if never_again and (assertion.check is not None or not grader.judge.can_accuse(assertion)):
            return "it passed only on the trial that selected it"
        failing = {grade.trial_id for grade in fresh if not grade.passed}
        if not failing or not (never_again or thorough):
            return None
        answer = next(trial.answer for trial in trials.all if trial.id in failing)
        try:
            return await find_unfairness(
                assertion, replace(gather_evidence(writer, trials, claims), answer=answer), writer
            )
        except CallError:
            return None

    judged = []
    for result in results:
        if reason := await find_reason(result):
            evidence = f"{result.evidence}; not held against the skill, since {reason}"
            result = result.model_copy(update={"outcome": "flaky", "evidence": evidence, "dropped": reason})
        judged.append(result)
    brittle = [result for result in judged if result.dropped]
    own = [with_its_list(writer.skill, claim) for claim in claims if claim.id == case.claim]
    return judged, [_remove(case, brittle, own)] if brittle else []


def _remove(case: Case, results: Sequence[AssertionResult], own: Sequence[Claim]) -> SetAssertions:
    """A check of the case's own claim is rewritten as a question for the judge."""
    gone = [result.assertion for result in results]
    kept = [assertion for assertion in case.assertions if assertion not in gone]
    was_checked = any(assertion.check and assertion.claim == case.claim for assertion in gone)
    if was_checked and all(assertion.claim != case.claim for assertion in kept):
        kept = [*(sign(restate(claim)) for claim in own), *kept]
    dropped = [Dropped(case=case.id, text=one.assertion.text, reason=one.dropped or "") for one in results]
    return SetAssertions(case, case.model_copy(update={"assertions": tuple(kept)}), dropped)
