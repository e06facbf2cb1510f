"""Try the writer's command checks before they are kept."""

from collections.abc import Sequence

from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.records.result import BASELINE, SKILL, Grade
from agent_audit.records.suite import Assertion, Dropped
from agent_audit.trials.case_trials import CaseTrials


async def try_commands(
    judge: Judge, trials: CaseTrials, proposed: Sequence[Assertion]
) -> tuple[list[Assertion], list[Dropped]]:
    """Run each command check on the first results. One that cannot tell right from wrong is left to the judge."""
    first = [trials.answered(SKILL)[0], *trials.answered(BASELINE)[:1]]
    assertions, dropped = [], []
    for assertion in proposed:
        if assertion.check is not None and assertion.check.kind == "command":
            grades = [
                grade for (grade,) in await grade_trials(judge, trials.job, first, [assertion], ()) if grade
            ]
            if fault := await _find_fault(assertion, str(assertion.check.value), grades, trials):
                reason = f"its command was dropped, and the judge decides it: {fault}"
                dropped.append(Dropped(case=trials.job.case.id, text=assertion.text, reason=reason))
                assertion = assertion.model_copy(update={"check": None})
        assertions.append(assertion)
    return assertions, dropped


async def _find_fault(
    assertion: Assertion, command: str, grades: Sequence[Grade], trials: CaseTrials
) -> str | None:
    from agent_audit.sandbox.rehearsal import passes_untouched

    if unrun := next((grade for grade in grades if grade.passed is None), None):
        return unrun.evidence
    # An untouched folder rightly passes a check for a ban, so only other checks are tried on one.
    if (
        not assertion.absent
        and all(grade.passed for grade in grades)
        and await passes_untouched(command, trials.job)
    ):
        return f"`{command}` passes before any work is done"
    return None
