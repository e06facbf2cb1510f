"""Grade a case's trials, retrying a failure until it is confirmed or shown to be flaky."""

from collections.abc import Sequence

from agent_audit.audit.context import Session
from agent_audit.checks.decide import needs_tools
from agent_audit.concurrency import map_ordered
from agent_audit.grading.judge import JUDGE_FAILED
from agent_audit.grading.outcomes import CONFIRMATIONS, decide, is_unconfirmed
from agent_audit.records.call import Profile
from agent_audit.records.result import AssertionResult, Grade, Outcome
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Trial
from agent_audit.trials.case_trials import Arms

# Retries that may end in an error before a failure is given up as unconfirmed.
_SPARE_RETRIES = 2
AGENT_REMEDY = "The agent runner (--model anthropic:MODEL) has tools, a shell and vision."


def why_untestable(assertion: Assertion, target: Profile) -> str | None:
    if assertion.unsupported:
        return f"not testable here: {assertion.unsupported}"
    if assertion.check is not None and needs_tools(assertion.check) and "tools" not in target.abilities:
        return f"not testable here: it checks files or tool calls, and {target.label} has no tools. {AGENT_REMEDY}"
    return None


async def grade_case(session: Session, case: Case, arms: Arms, keys: Sequence[str]) -> list[AssertionResult]:
    assertions = dict(enumerate(case.real_assertions))
    grades: dict[int, list[Grade]] = {index: [] for index in assertions}
    open_ones = [
        i for i, one in assertions.items() if not (one.human_review or why_untestable(one, session.target))
    ]
    counted = await _choose_counted(session, case, arms)
    small_judge = session.judge.asker.profile.small

    async def grade(trials: Sequence[Trial], indexes: Sequence[int]) -> None:
        # A small judge is slow, so it reads no baseline that counts for nothing.
        rows = await arms.grade_each(
            trials,
            [assertions[index] for index in indexes],
            judged=lambda trial: trial.arm == "skill" or trial.id in counted or not small_judge,
        )
        for trial, row in zip(trials, rows, strict=True):
            for index, one in zip(indexes, row, strict=True):
                if one is not None and (trial.arm == "skill" or not assertions[index].skill_arm_only):
                    grades[index].append(
                        one if trial.id in counted else one.model_copy(update={"counted": False})
                    )

    await grade([trial for arm in arms.names for trial in arms.answered(arm)], open_ones)
    needed = 1 if case.protocol else CONFIRMATIONS
    doubted = [
        index
        for index in open_ones
        if not _rests_on_small_judge(session, assertions[index])
        or _is_borne_out(session, case, assertions[index], keys[index])
    ]
    for _ in range(needed + _SPARE_RETRIES):
        doubted = [index for index in doubted if is_unconfirmed(grades[index], case.selected_on, needed)]
        if not doubted:
            break
        session.progress.show(f"Confirming a failure in case {case.id}")
        await grade([trial for trial in await arms.add("skill") if trial.answer.output is not None], doubted)
    return [_settle(session, case, keys[i], assertions[i], grades[i], needed) for i in assertions]


async def _choose_counted(session: Session, case: Case, arms: Arms) -> set[str]:
    """The trials that count in statistics. With several an arm, those that selected assertions are made up for."""
    repeats = session.options.trials_per_arm
    if repeats == 1:
        return {trial.id for arm in arms.names for trial in arms.of(arm)[:1]}.difference(case.selected_on)
    taken = await map_ordered(lambda arm: arms.take(arm, repeats, case.selected_on), arms.names)
    return {trial.id for trials in taken for trial in trials}


def _rests_on_small_judge(session: Session, assertion: Assertion) -> bool:
    return assertion.check is None and assertion.untouched and session.judge.asker.profile.small


def _is_borne_out(session: Session, case: Case, assertion: Assertion, key: str) -> bool:
    """A small judge errs the same way on like replies, so retries do not confirm it. An edit of the rule does."""
    return session.history.passed_before(key) and case.claim_of(assertion) in session.find_stale_claims()


def _settle(
    session: Session, case: Case, key: str, assertion: Assertion, grades: Sequence[Grade], needed: int
) -> AssertionResult:
    outcome: Outcome
    outcome, evidence = decide(grades, case.selected_on, needed)
    own = [grade for grade in grades if grade.arm == "skill" and grade.passed is not None]
    if reason := why_untestable(assertion, session.target):
        outcome, evidence = "untestable", reason
    elif assertion.human_review:
        outcome, evidence = "pending", "waits for a person"
    elif (
        outcome in ("failed", "errored")
        and not evidence.startswith(JUDGE_FAILED)
        and _rests_on_small_judge(session, assertion)
        and not _is_borne_out(session, case, assertion, key)
    ):
        doubt = (
            "doubts it, and its word alone is not enough"
            if own
            else "could not back its verdict with a quote"
        )
        outcome, evidence = "pending", f"the small judge {doubt}"
    elif outcome == "flaky" and case.protocol:
        outcome = "failed"
    elif outcome == "failed" and _blames_the_target(session, case, key):
        lacking = "; ".join(session.unmet_needs)
        outcome, evidence = (
            "untestable",
            f"not testable here: the skill needs {lacking}, which the target lacks.",
        )
    before = session.history.standing.results.get(key)
    only_selection = bool(own) and all(grade.trial_id in case.selected_on for grade in own)
    plain = [grade.passed for grade in grades if grade.arm == "baseline" and grade.passed is not None]
    return AssertionResult(
        key=key,
        assertion=assertion,
        outcome=outcome,
        evidence=evidence,
        grades=tuple(grades),
        provisional=assertion.untouched and only_selection and (before is None or before.provisional),
        passes_without_skill=outcome == "passed" and bool(plain) and all(plain),
    )


def _blames_the_target(session: Session, case: Case, key: str) -> bool:
    """True when a case has never passed here, and the skill needs something that it was not given."""
    provided_for = case.needs or case.mcp or case.commands or case.protocol
    return not provided_for and not session.history.passed_before(key) and bool(session.unmet_needs)
