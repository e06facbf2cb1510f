"""Grade trials: code decides what it can, and the judge the rest in one call for each trial."""

from collections.abc import Collection, Sequence

from agent_audit.checks.decide import Decision, run_check
from agent_audit.concurrency import map_ordered
from agent_audit.grading.judge import Judge, JudgeInput
from agent_audit.grading.reviewed import overrule
from agent_audit.prompts.transcript import assistant_side, user_side
from agent_audit.records.call import Job
from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion
from agent_audit.records.trial import Trial


async def grade_trials(
    judge: Judge,
    job: Job,
    trials: Sequence[Trial],
    assertions: Sequence[Assertion],
    counted: Collection[str] | None = None,
) -> list[list[Grade | None]]:
    """For each trial, a grade per assertion; None where it is a person's to give, or the judge skips the trial.

    `counted` holds the ids of the trials that count in statistics. By default all do.
    """
    judged = [assertion.text for assertion in assertions if assertion.judged]

    async def grade(trial: Trial) -> list[Grade | None]:
        counts = counted is None or trial.id in counted
        verdicts: dict[str, Decision] = {}
        if judged and judge.should_read(trial, counted=counts):
            given = JudgeInput(user_side(job.case, job.inputs), job.images, trial.repeat)
            verdicts = dict(
                zip(judged, await judge.decide(judged, given, assistant_side(trial.answer)), strict=True)
            )
        return [
            overrule(
                judge.reviews, job.case, one.text, trial, _grade(trial, one, verdicts.get(one.text), counts)
            )
            for one in assertions
        ]

    return await map_ordered(grade, trials) if judged else [await grade(trial) for trial in trials]


def _grade(trial: Trial, assertion: Assertion, verdict: Decision | None, counted: bool) -> Grade | None:
    decision = run_check(assertion.check, trial.answer) if assertion.check else verdict
    if decision is None or assertion.human_review:
        return None
    return Grade(
        trial_id=trial.id,
        arm=trial.arm,
        passed=decision.passed,
        evidence=decision.evidence,
        quote=decision.quote,
        fault=decision.fault,
        by="code" if assertion.check else "judge",
        counted=counted,
    )
