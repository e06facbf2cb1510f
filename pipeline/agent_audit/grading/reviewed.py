"""Let a person's verdict on a reply stand in place of the judge's, or of a check's."""

from collections.abc import Sequence

from agent_audit.grading.outcomes import decide
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.result import SKILL, AssertionResult, Grade, Outcome
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Trial
from agent_audit.store.reviews import Reviews

_GRADERS = {"judge": "the judge", "code": "its check"}
_FINDINGS = {True: "had passed it", False: "had failed it", None: "could not decide"}


def show_reviewed(case: Case, trial: Trial) -> str:
    """What a verdict is on. Scripted follow-ups are part of the case, but a simulated user's words vary."""
    return assistant_side(trial.answer, with_user=case.user is not None)


def overrule(
    reviews: Reviews, case: Case, assertion: Assertion, trial: Trial, grade: Grade | None
) -> Grade | None:
    """The person's grade of this reply, if there is one, and otherwise `grade`."""
    if assertion.text not in reviews or trial.answer.output is None:
        return grade
    passed = reviews.find(case, assertion, show_reviewed(case, trial))
    if passed is None:
        return grade
    first = grade.replaces if grade and grade.by == "person" else grade
    evidence = f"a person {'passed' if passed else 'failed'} it"
    if first:
        evidence += f"; {_GRADERS[first.by]} {_FINDINGS[first.passed]}: {first.evidence}"
    return Grade(
        trial_id=trial.id,
        arm=trial.arm,
        passed=passed,
        evidence=evidence,
        by="person",
        counted=grade.counted if grade else trial.repeat == 0,
        replaces=first,
    )


def apply_reviews(
    reviews: Reviews, case: Case, trials: Sequence[Trial], one: AssertionResult
) -> AssertionResult:
    """The result with a person's verdicts in it. `review` and every later grading decide it this one way."""
    if one.assertion.text not in reviews or one.outcome == "untestable":
        return one
    given = {grade.trial_id: grade for grade in one.grades}
    for trial in trials:
        # A reply without the skill that nothing graded needs no grade now.
        wanted = trial.arm == SKILL or trial.id in given
        if wanted and (grade := overrule(reviews, case, one.assertion, trial, given.get(trial.id))):
            given[trial.id] = grade
    one = one.model_copy(update={"grades": tuple(given.values())})
    if not one.reviewed:
        return one.model_copy(update={"lapsed": reviews.has_any(case, one.assertion)})
    outcome, evidence = _decide(case, one.grades)
    failed = outcome == "failed"
    return one.model_copy(
        update={
            "outcome": outcome,
            "evidence": evidence,
            "lapsed": False,
            "regressed": one.regressed and failed,
            "accepted": one.accepted and failed,
        }
    )


def _decide(case: Case, grades: Sequence[Grade]) -> tuple[Outcome, str]:
    """A person's failure needs no confirming. Retries were run to confirm a failure, so a pass sets them aside."""
    own = [grade for grade in grades if grade.arm == SKILL]
    personal = [grade for grade in own if grade.by == "person"]
    if failure := next((grade for grade in personal if not grade.passed), None):
        return "failed", failure.evidence
    others = [grade for grade in own if grade.counted and grade.by != "person"]
    outcome, evidence = decide([*personal, *others], (), 1)
    return "failed" if outcome == "flaky" and not case.rules.may_be_flaky else outcome, evidence
