"""Score a case by the rubric, and state the result as one more assertion, so that all else treats it alike."""

from statistics import fmean

from agent_audit.concurrency import map_ordered
from agent_audit.grading.confirm import Grader
from agent_audit.grading.rubric import score_trial
from agent_audit.records.record import digest
from agent_audit.records.result import AssertionResult, Grade, Outcome
from agent_audit.records.rubric import Rubric, Scorecard
from agent_audit.records.suite import Assertion
from agent_audit.records.trial import Trial
from agent_audit.trials.case_trials import CaseTrials


async def score_case(
    grader: Grader, trials: CaseTrials, rubric: Rubric, repeats: int
) -> tuple[AssertionResult, tuple[Scorecard, ...]]:
    case, judge = trials.job.case, grader.judge

    async def score(trial: Trial) -> Scorecard:
        return await score_trial(trial, trials.job, grader.skill, rubric, judge)

    # Retries exist only because something failed, so they are not a fair sample.
    cards = await map_ordered(score, trials.answered("skill")[:repeats])
    means = [card.mean for card in cards if card.mean is not None]
    outcome: Outcome = "errored"
    if means:
        # Rounded, since the mean of 3.4 and 3.8 is otherwise just below 3.6.
        outcome = "passed" if round(fmean(means), 9) >= rubric.pass_threshold else "failed"
    worst = min(cards, key=lambda card: (card.mean is None, card.mean or 0))
    overall = f"mean {fmean(means):.2f} over {len(means)} trials; the worst: " if len(means) > 1 else ""
    result = AssertionResult(
        key=digest(str(case.id), case.stimulus, rubric.digest, judge.model.profile.model)[:16],
        assertion=Assertion(text=f"Scores at least {rubric.pass_threshold:g} of 5 by the rubric"),
        outcome=outcome,
        evidence=overall + worst.evidence,
        grades=tuple(
            Grade(trial_id=card.trial_id, arm="skill", passed=card.passed, evidence=card.evidence, by="judge")
            for card in cards
        ),
    )
    return result, tuple(cards)
