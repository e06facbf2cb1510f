"""One skill's audit, from its suite to its saved run.

A step that few runs take, or that follows the trials, is imported when it is taken.
"""

from collections.abc import Sequence
from functools import partial

from agent_audit.audit.all_cases import run_cases
from agent_audit.audit.context import Context, open_context
from agent_audit.audit.estimate import Estimate, find_excess
from agent_audit.audit.load import LoadedSkill, edits_to_test
from agent_audit.audit.main_job import doubt_older_cases
from agent_audit.audit.new_cases import extend_suite, supply_stand_ins
from agent_audit.audit.plan import AuditPlan, plan_audit
from agent_audit.audit.services import Services
from agent_audit.audit.triggers import NEEDS_AGENT, can_test_triggers, measure_triggers, read_queries
from agent_audit.changes.earlier import save_version
from agent_audit.concurrency import both
from agent_audit.records.call import CallError
from agent_audit.records.remarks import Remarks, note, stop
from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.results.regressions import advance
from agent_audit.skill.excerpt import choose_excerpt

_NO_EARLIER_VERSION = (
    "The skill has been edited since it was accepted, and that version is not at hand, so the edits were not "
    "tested. Name its commit with --since REF, or accept the skill as it is."
)


async def audit_skill(services: Services, loaded: LoadedSkill) -> Run:
    watched = services.options.mode == "comprehensive" and can_test_triggers(services, loaded.skill)
    queries = read_queries(loaded) if watched else ()
    with open_context(services, loaded) as context:
        read = None
        if edits_to_test(loaded, services.options):
            from agent_audit.audit.review import read_commit, review_commit

            ran, read = await both(partial(_run_suite, context), partial(read_commit, context))
        else:
            ran = await _run_suite(context)
        from agent_audit.audit.record import Findings, record_run
        from agent_audit.lint.rules import lint_skill

        plan, results, remarks = ran
        findings = Findings(results, remarks, lint_skill(loaded.skill) if loaded.linted else ())
        _remember_version(loaded, context.loaded, frozen=services.options.frozen)
        if read and results:
            findings = await review_commit(context, findings, read)
        elif loaded.base:
            from agent_audit.audit.excuses import mark_other_rules

            findings = findings.adding(Remarks(), results=await mark_other_rules(context, results, ()))
        elif loaded.changes is None and loaded.accepted and loaded.cases and services.options.edits != "list":
            findings = findings.adding(stop(_NO_EARLIER_VERSION))
        if plan.mutants != "none":
            from agent_audit.audit.mutants import try_mutants

            findings = await try_mutants(context, findings, plan.mutants)
        if plan.triggers and results:
            triggers, said = await _test_triggers(context, queries)
            findings = findings.adding(said, triggers=triggers)
        return record_run(context, findings, advance(context.grader.history, findings.results))


def _remember_version(before: LoadedSkill, after: LoadedSkill, *, frozen: bool) -> None:
    """Save the version that later edits are measured from, unless one is saved or has been accepted."""
    paths, changes = before.paths, before.changes
    if before.accepted is not None and before.cases:
        return
    with_suite = after.suite != before.suite or not (frozen or after.foreign or after.scores_all)
    is_saved = paths.readable(paths.audited).exists() or (not with_suite and paths.first_audited.exists())
    if after.cases and (changes is None or not is_saved):
        save_version(changes.old if changes else before.skill, paths, with_suite=with_suite)


async def _run_suite(context: Context) -> tuple[AuditPlan, Sequence[CaseResult], Remarks]:
    skill, target = context.loaded.skill, context.grader.target
    if target.skill_in_prompt and not choose_excerpt(skill, target).fits:
        too_long = f"The skill is too long for {target.model}'s context. Use a larger model."
        return plan_audit(context.loaded, context.options, target), (), stop(too_long)
    if (supplied := await _supply_sandbox(context)).stops:
        return plan_audit(context.loaded, context.options, target), (), supplied
    if (unserved := await supply_stand_ins(context)).stops:
        return plan_audit(context.loaded, context.options, target), (), supplied + unserved
    writer, remarks = await extend_suite(context)
    if writer is not None:
        supplied = await _supply_sandbox(context, supplied)
    remarks += supplied
    plan = plan_audit(context.loaded, context.options, target, writer.planned if writer else ())
    if supplied.stops:
        return plan, (), remarks
    services = context.services
    if writer and (
        excess := find_excess(services, lambda: Estimate().add_plan(plan, skill, services.backends))
    ):
        return plan, (), remarks + stop(f"With the skill's rules known, {excess}. Raise --budget.")
    results, said = await run_cases(context, plan, writer)
    return plan, results, remarks + said + doubt_older_cases(context)


async def _supply_sandbox(context: Context, said: Remarks | None = None) -> Remarks:
    if not context.has_shell:
        return Remarks()
    from agent_audit.audit.supplies import supply_sandbox

    return await supply_sandbox(context, said or Remarks())


async def _test_triggers(
    context: Context, queries: Sequence[TriggerQuery]
) -> tuple[Triggers | None, Remarks]:
    loaded = context.loaded
    if not can_test_triggers(context.services, loaded.skill):
        return None, note(NEEDS_AGENT)
    try:
        found = await measure_triggers(context.services, loaded, queries, [loaded.skill], context.meter)
    except CallError as error:
        return None, note(f"Triggers were not tested: {error}")
    if any(query.triggered is (not query.should_trigger) for query in found.queries):
        return found, note(
            "Some queries went wrong. `agent-audit fix PATH --triggers` seeks a better description."
        )
    return found, Remarks()
