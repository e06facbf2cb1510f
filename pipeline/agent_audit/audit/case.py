"""Take one case from its first trial to its verdict. No case waits for another."""

from dataclasses import replace
from functools import partial

from agent_audit.audit.context import Context
from agent_audit.audit.main_job import find_hindrance
from agent_audit.audit.plan import CasePlan
from agent_audit.changes.stored import apply_contrasts, compare_case
from agent_audit.concurrency import both, map_ordered
from agent_audit.errors import AuditError
from agent_audit.grading.obstacles import find_obstacle
from agent_audit.grading.outcomes import decide_case
from agent_audit.grading.reviewed import apply_reviews
from agent_audit.records.call import CallError
from agent_audit.records.result import SKILL, AssertionResult, CaseResult
from agent_audit.records.rubric import Scorecard
from agent_audit.records.suite import Case
from agent_audit.results.regressions import mark_changes
from agent_audit.trials.addresses import find_address
from agent_audit.trials.case_trials import CaseTrials


async def run_case(context: Context, plan: CasePlan, *, graded: bool = True) -> CaseResult:
    case = plan.case
    if reason := why_not_testable(context, case):
        return CaseResult(case=case, verdict="untestable", reason=reason)
    try:
        trials = context.open_trials(case)
    except AuditError as error:
        return CaseResult(case=case, verdict="errored", reason=str(error))
    await map_ordered(lambda first: trials.add(*first), plan.first_trials)
    if not trials.answered(SKILL):
        fault = trials.of(SKILL)[0].answer.fault
        reason = fault.message if fault else "no reply"
        context.progress.say(f"⚠ eval-{case.id} returned no output — continuing. ({reason})")
        return CaseResult(case=case, verdict="errored", reason=reason, trials=trials.all)
    if plan.lacks_assertions:
        from agent_audit.generate.assertions import write_assertions

        claims = [claim for claim in context.loaded.suite.claims if claim.id not in context.grader.stale]
        write = partial(write_assertions, context.writer, context.grader.judge, trials, claims)
        try:
            # Grading asks this again, from the cache. Asked now, it saves --model host a round.
            edit, _ = (
                await both(write, partial(find_hindrance, context, case, trials))
                if graded
                else (await write(), None)
            )
        except CallError as error:
            return CaseResult(
                case=case, verdict="errored", reason=f"no assertions: {error}", trials=trials.all
            )
        context.suite.apply(edit)
        stored = context.suite.find(case.id)
        case = stored if stored and stored.prompt == case.prompt and stored.real_assertions else edit.after
    if graded:
        return await grade_case(context, replace(plan, case=case), trials)
    waiting = (
        AssertionResult(key=case.key_of(one), assertion=one, outcome="pending")
        for one in case.real_assertions
    )
    return CaseResult(case=case, verdict="pending", assertions=tuple(waiting), trials=trials.all)


def why_not_testable(context: Context, case: Case) -> str | None:
    """What the target, or else its sandbox, lacks for this case."""
    if (
        reason := find_obstacle(case, context.grader.target, context.provisions.stand_ins)
    ) or not context.has_shell:
        return reason
    from agent_audit.audit.supplies import find_missing_need

    return find_missing_need(context, case)


def _find_excuse(context: Context, case: Case, trials: CaseTrials, *, failed: bool) -> str | None:
    """What the trials went without, if they therefore say nothing about the skill."""
    if failed and not trials.job.images and (address := find_address(case)):
        return f"the model was not shown {address}. Run `agent-audit run PATH --image FILE` on a model with vision."
    if not context.has_shell:
        return None
    from agent_audit.audit.supplies import find_missed_program

    return find_missed_program(context, case, trials.answered(SKILL), failed=failed)


async def grade_case(context: Context, plan: CasePlan, trials: CaseTrials) -> CaseResult:
    """Grade the case's trials, and as many more as it takes to confirm a failure, if more can be run."""
    case, grader = plan.case, context.grader
    contrasts = {}
    if plan.watch is not None:
        contrasts = await compare_case(grader, plan.watch, case, trials)
    results = await grader.grade(case, trials, plan.arms, plan.repeats)
    if any(one.outcome != "passed" for one in results):
        from agent_audit.generate.brittle import find_brittle
        from agent_audit.grading.toolless import excuse_deeds

        claims, thorough = context.loaded.suite.claims, context.options.mode == "comprehensive"
        results, edits = await find_brittle(
            context.writer, grader, case, trials, results, claims, thorough=thorough
        )
        context.suite.apply(*edits)
        results = await excuse_deeds(grader, trials, apply_contrasts(results, contrasts))
    cards: tuple[Scorecard, ...] = ()
    if plan.rubric is not None:
        from agent_audit.grading.rubric_result import score_case

        scored, cards = await score_case(grader, trials, plan.rubric, plan.repeats)
        results.append(scored)
    excuse = _find_excuse(context, case, trials, failed=any(one.outcome == "failed" for one in results))
    if excuse := excuse or await find_hindrance(context, case, trials):
        update = {"outcome": "untestable", "evidence": f"not testable here: {excuse}"}
        results = [one.model_copy(update=update) for one in results]
    results = [apply_reviews(grader.judge.reviews, case, trials.all, one) for one in results]
    verdict, reason = decide_case(results)
    result = CaseResult(
        case=case,
        verdict=verdict,
        reason=reason,
        assertions=tuple(results),
        trials=trials.all,
        scorecards=cards,
    )
    return mark_changes(result, grader.history, grader.stale, context.outdated_claims)
