"""Tell a failure that `accept` saw now and then from one that an edit caused."""

from agent_audit.audit.context import Context
from agent_audit.audit.load import edits_to_test
from agent_audit.changes.old_and_new import was_mostly_failing
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.variants.compare_arms import Site


async def mark_accepted(context: Context, result: CaseResult, trials: CaseTrials) -> CaseResult:
    """Accept each failure that was flaky at `accept`, if the skill is unedited or its old version fails too."""

    async def is_accepted(one: AssertionResult) -> bool:
        was_flaky, changes = one.key in context.grader.history.flaky_at_accept, context.loaded.changes
        if one.outcome != "failed" or one.accepted or one.reviewed or not was_flaky or changes is None:
            return False
        if not edits_to_test(context.loaded, context.options):
            return not changes.edits
        return await was_mostly_failing(
            context.grader.judge, Site(result.case, trials, (one.assertion,)), changes
        )

    marked = [
        one.model_copy(update={"accepted": True, "regressed": False}) if await is_accepted(one) else one
        for one in result.assertions
    ]
    return result.model_copy(update={"assertions": tuple(marked)})
