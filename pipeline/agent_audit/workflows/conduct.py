"""One skill's audit, from its suite to its saved run."""

from collections.abc import Sequence

from agent_audit.concurrency import map_ordered
from agent_audit.excerpt import choose_excerpt
from agent_audit.formats.evals_file import NO_OUTPUT
from agent_audit.phrases import count_of
from agent_audit.records.call import CallError
from agent_audit.records.result import CaseResult, Probe
from agent_audit.records.run import Run
from agent_audit.records.suite import Case
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.stages.history import advance, mark_changes
from agent_audit.stages.lint.rules import lint_skill
from agent_audit.workflows.accept import rewrite_stale, save_accepted
from agent_audit.workflows.conclusion import assemble, save_run
from agent_audit.workflows.examine import examine
from agent_audit.workflows.materials import fetch_images
from agent_audit.workflows.new_cases import fill_suite
from agent_audit.workflows.probe import probe_claims
from agent_audit.workflows.session import Engine, Session, open_session
from agent_audit.workflows.subject import Subject, select_cases
from agent_audit.workflows.triggers import NEEDS_AGENT, can_test_triggers, measure_triggers, read_queries


async def conduct(engine: Engine, subject: Subject, *, accept: bool = False) -> Run:
    findings = lint_skill(subject.skill) if subject.linted else ()
    comprehensive = engine.options.mode == "comprehensive" and engine.options.grade
    queries = read_queries(subject) if comprehensive and can_test_triggers(engine, subject.skill) else ()
    with open_session(engine, subject) as session:
        results: list[CaseResult] = []
        if not choose_excerpt(session.skill, session.target).fits and session.target.runner == "chat":
            session.stopped = (
                f"The skill is too long for {session.target.model}'s context. Use a larger model."
            )
        else:
            await (rewrite_stale(session) if accept else fill_suite(session))
            await fetch_images(session, session.subject.own_cases)
            results = await _examine_all(session, select_cases(session.subject.cases, session.options.cases))
        anchors = session.locate_claims()
        stale = {anchor.claim.id for anchor in anchors if anchor.stale}
        results = [mark_changes(result, session.history, stale, accept=accept) for result in results]
        probes: dict[str, Probe] = {}
        if session.options.tries_mutants:
            probes, results = await probe_claims(session, anchors, results)
        triggers = await _test_triggers(session, queries) if comprehensive and results else None
        standing = advance(session.history, results)
        if accept and any(result.verdict in ("passed", "failed", "pending") for result in results):
            standing = save_accepted(session, standing, results)
        run = assemble(session, results, anchors, findings, probes, triggers)
        save_run(run, session.folder.path, standing if standing.results else None)
        return run


async def _examine_all(session: Session, cases: Sequence[Case]) -> list[CaseResult]:
    done = 0

    async def examine_one(case: Case) -> CaseResult:
        nonlocal done
        result = await examine(session, case)
        done += 1
        session.progress.show("Running cases", done, len(cases))
        return result

    if not cases:
        return []
    session.progress.show("Running cases", 0, len(cases))
    # More cases are in hand than can call at once, so that one that waits to retry leaves no place idle.
    results = await map_ordered(examine_one, cases, limit=max(16, 2 * session.engine.scheduler.concurrency))
    _mark_silent_cases(session, results)
    answered = sum(
        bool(trial and trial.answer.output is not None) for trial in (r.shown_trial for r in results)
    )
    session.progress.say(f"{answered} of {count_of(len(results), 'eval')} returned output")
    if written := session.assertions_written:
        session.progress.say(
            f"Wrote {count_of(sum(written), 'assertion')} across {count_of(len(written), 'eval')}"
        )
    elif all(case.real_assertions for case in cases):
        session.progress.say("Assertions already present — skipping Step 3.")
    return results


async def _test_triggers(session: Session, queries: Sequence[TriggerQuery]) -> Triggers | None:
    if not can_test_triggers(session.engine, session.skill):
        session.note(NEEDS_AGENT)
        return None
    try:
        return await measure_triggers(
            session.engine, session.subject, queries, [session.skill], session.meter
        )
    except CallError as error:
        session.note(f"Triggers were not tested: {error}")
        return None


def _mark_silent_cases(session: Session, results: Sequence[CaseResult]) -> None:
    """A case that has no assertions and gave no output gets the protocol's placeholder."""
    silent = [
        result.case
        for result in results
        if not (result.case.real_assertions or session.subject.is_scored(result.case))
        and (trial := result.shown_trial)
        and trial.answer.output is None
    ]
    if silent and session.may_write:
        with session.edit() as draft:
            for stored in filter(None, map(draft.case, silent)):
                if not stored.real_assertions:
                    draft.set_assertions(stored, [NO_OUTPUT])
