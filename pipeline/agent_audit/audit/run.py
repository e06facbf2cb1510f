"""One skill's audit, from its suite to its saved run. A step that few runs take is imported when it is taken."""

from collections.abc import Sequence

from agent_audit.audit.all_cases import run_cases
from agent_audit.audit.context import Services, Session, open_session
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.new_cases import plan_cases
from agent_audit.audit.record import assemble, save_run
from agent_audit.audit.triggers import NEEDS_AGENT, can_test_triggers, measure_triggers, read_queries
from agent_audit.lint.rules import lint_skill
from agent_audit.records.call import CallError
from agent_audit.records.result import CaseResult, Probe
from agent_audit.records.run import Run
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.results.regressions import advance
from agent_audit.skill.excerpt import choose_excerpt


async def audit_skill(services: Services, loaded: LoadedSkill, *, accept: bool = False) -> Run:
    findings = lint_skill(loaded.skill) if loaded.linted else ()
    comprehensive = services.options.mode == "comprehensive" and services.options.grade
    queries = read_queries(loaded) if comprehensive and can_test_triggers(services, loaded.skill) else ()
    with open_session(services, loaded) as session:
        results: Sequence[CaseResult] = ()
        if not choose_excerpt(session.skill, session.target).fits and session.target.runner == "chat":
            session.stopped = (
                f"The skill is too long for {session.target.model}'s context. Use a larger model."
            )
        elif accept:
            from agent_audit.commands.accept import rewrite_stale

            await rewrite_stale(session)
            results = await run_cases(session, None, accept=True)
        else:
            results = await run_cases(session, await plan_cases(session), accept=False)
        anchors = session.locate_claims()
        probes: dict[str, Probe] = {}
        if session.options.tries_mutants:
            from agent_audit.variants.mutation_test import probe_claims

            probes, results = await probe_claims(session, anchors, results)
        triggers = await _test_triggers(session, queries) if comprehensive and results else None
        standing = advance(session.history, results)
        if accept and any(result.verdict in ("passed", "failed", "pending") for result in results):
            from agent_audit.commands.accept import save_accepted

            standing = save_accepted(session, standing, results)
        run = assemble(session, results, anchors, findings, probes, triggers)
        save_run(run, session.folder.path, standing if standing.results else None)
        return run


async def _test_triggers(session: Session, queries: Sequence[TriggerQuery]) -> Triggers | None:
    if not can_test_triggers(session.services, session.skill):
        session.note(NEEDS_AGENT)
        return None
    try:
        return await measure_triggers(
            session.services, session.loaded, queries, [session.skill], session.meter
        )
    except CallError as error:
        session.note(f"Triggers were not tested: {error}")
        return None
