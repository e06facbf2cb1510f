"""Grade a saved run's trials again, with today's assertions and judge. No trial is run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from agent_audit.audit.case import grade_case
from agent_audit.audit.context import Context, open_context
from agent_audit.audit.excuses import keep_excuses
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.mutants import report_errors
from agent_audit.audit.plan import plan_case
from agent_audit.audit.record import Findings, record_run
from agent_audit.audit.services import Services
from agent_audit.changes.find import find_changes
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.models.budget import Budget
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.edit import Version
from agent_audit.records.not_run import WITHOUT_MAIN_JOB
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.remarks import note
from agent_audit.records.result import BASELINE, SKILL, CaseResult, ClaimResult, Mutant
from agent_audit.records.run import Run
from agent_audit.records.suite import Case, CaseId
from agent_audit.results.claims import Tests, find_holding
from agent_audit.results.regressions import recall_history
from agent_audit.skill.versions import restore
from agent_audit.targets.select import choose_no_backends
from agent_audit.trials.case_trials import Arm, CaseTrials
from agent_audit.variants.compare_arms import Site
from agent_audit.variants.mutation_test import Mutation, try_at_length, try_mutant


def needs_judge(loaded: LoadedSkill, saved: Run) -> bool:
    cases = [*loaded.cases, *(result.case for result in saved.cases)]
    return loaded.rubric is not None or any(one.judged for case in cases for one in case.real_assertions)


async def regrade_in_code(options: Options, loaded: LoadedSkill, saved: Run) -> Run:
    """`regrade`, with no model at all: it needs no key and no server."""
    services = Services(options, choose_no_backends(saved.target), Scheduler(1, Budget(0)), Silent())
    return await regrade(services, loaded, saved)


async def regrade(services: Services, loaded: LoadedSkill, saved: Run) -> Run:
    """The result is a new run. Later runs do not compare against it, since its trials are not new."""
    options = replace(services.options, frozen=True, repeat=saved.summary.repeats, mode=saved.summary.mode)
    today = {case.id: case for case in loaded.cases}
    if loaded.skill.digest != saved.skill.digest:
        then, changes = (
            restore(Version(main=saved.skill.main, texts=saved.skill.texts), loaded.skill),
            loaded.changes,
        )
        loaded = replace(
            loaded, skill=then, changes=changes and find_changes(changes.label, changes.old, then)
        )
    with open_context(replace(services, options=options), loaded, saved.target) as context:
        history = recall_history(context.grader.history, saved.cases)
        context = replace(context, grader=replace(context.grader, history=history))
        graded = await map_ordered(lambda result: _grade_case(context, result, today), saved.cases)
        results = keep_excuses(graded, saved.cases)
        holding = find_holding(results)
        mutants = await map_ordered(
            lambda claim: _grade_mutants(context, claim, holding.get(claim.id, [])), saved.summary.claims
        )
        by_claim = {claim.id: found for claim, found in zip(saved.summary.claims, mutants, strict=True)}
        findings = Findings(
            results,
            note(f"These are the trials of run {saved.number}, graded again.") + report_errors(by_claim),
            saved.findings,
            by_claim,
            saved.summary.triggers,
            labels=tuple(
                label for label in saved.summary.labels if label in ("mock", "host", WITHOUT_MAIN_JOB)
            ),
            edits=saved.summary.edits,
            changes=saved.summary.changes,
        )
        return record_run(context, findings, None, saved)


async def _grade_case(context: Context, result: CaseResult, today: Mapping[CaseId, Case]) -> CaseResult:
    case = today.get(result.case.id)
    if case is None or case.stimulus != result.case.stimulus or not case.real_assertions:
        case = result.case
    shown = result.shown_trial
    if shown is None or shown.answer.output is None or not (case.real_assertions or result.scorecards):
        return result
    try:
        trials = context.open_trials(case, result.trials)
    except AuditError as error:
        return CaseResult(case=case, verdict="errored", reason=str(error))
    plan = plan_case(case, context.loaded, context.options, context.grader.target)
    arms = (Arm(SKILL, context.loaded.skill), Arm(BASELINE, None))
    return await grade_case(context, replace(plan, arms=arms), trials)


async def _grade_mutants(context: Context, claim: ClaimResult, tests: Tests) -> Sequence[Mutant]:
    """What the saved trials of the claim's mutants show under today's assertions."""
    if not claim.mutants:
        return ()
    judge, mutations = context.grader.judge, [Mutation.recall(claim.id, saved) for saved in claim.mutants]
    label = mutations[0].arm.label
    sites: list[Site] = []
    for result in {result.case.id: result for result, _ in tests}.values():
        trials: CaseTrials = context.open_trials(result.case, result.trials)
        if trials.of(label):
            assertions = tuple(one.assertion for other, one in tests if other is result)
            sites.append(Site(result.case, trials, assertions, result.case.selected_on))
    # Trials were assigned to the cases in turn, so sorting by their number restores the cases' order.
    sites.sort(key=lambda site: -len(site.trials.of(label)))
    mutants = [
        saved if saved.error else await try_mutant(judge, sites, mutation)
        for saved, mutation in zip(claim.mutants, mutations, strict=True)
        if sites
    ]
    # A mutant that today's assertions would try further has no such trials, which is no fault of the run.
    mutants = [
        new.model_copy(update={"error": old.error}) for new, old in zip(mutants, claim.mutants, strict=False)
    ]
    if len(mutants) > 1 and mutants[1].noticed:
        mutants[0] = await try_at_length(judge, sites, mutations[0], mutants[0])
    return mutants
