"""Grade trials: code decides what it can, and the judge the rest in one call for each trial."""

from collections.abc import Collection, Sequence

from agent_audit.checks.decide import Decision, run_check
from agent_audit.concurrency import map_ordered
from agent_audit.grading.judge import Judge
from agent_audit.grading.produced import judge_trial
from agent_audit.grading.reviewed import overrule
from agent_audit.records.call import Job
from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion, Check
from agent_audit.records.trial import Answer, Trial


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
            verdicts = dict(zip(judged, await judge_trial(judge, judged, job, trial), strict=True))
        decisions = [
            await _check(one.check, job, trial) if one.check else verdicts.get(one.text) for one in assertions
        ]
        return [
            overrule(judge.reviews, job.case, one, trial, _grade(trial, one, decision, counts))
            for one, decision in zip(assertions, decisions, strict=True)
        ]

    return await map_ordered(grade, trials) if judged else [await grade(trial) for trial in trials]


async def _check(check: Check, job: Job, trial: Trial) -> Decision:
    if check.kind != "command":
        return run_check(check, trial.answer)
    from agent_audit.sandbox.command_check import run_command_check

    return await run_command_check(str(check.value), trial.answer, job.provisions)


def _grade(trial: Trial, assertion: Assertion, decision: Decision | None, counted: bool) -> Grade | None:
    if decision is None or assertion.human_review:
        return None
    if decision.passed is False and (excuse := _find_excuse(assertion, trial.answer)):
        decision = Decision(None, f"{excuse}, so this may not be the skill's doing: {decision.evidence}")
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


def wants_absence(assertion: Assertion) -> bool:
    check = assertion.check
    return bool(assertion.absent or (check and (check.max == 0 or check.kind.startswith("not_"))))


def _find_excuse(assertion: Assertion, answer: Answer) -> str | None:
    """Why a failure may be ours. What a conversation did, and not what it had yet to do, stands if it was cut."""
    check = assertion.check
    # A forbidden call is often the very one that has no stand-in.
    if answer.withheld and not (check and check.kind == "tool_used" and check.max == 0):
        return answer.withheld[0]
    if answer.unfinished and not (wants_absence(assertion) or (check and check.turn)):
        return f'the user was stopped after {len(answer.turns)} turns by its "max_turns"'
    return None
