"""Take every case of an audit to its verdict, each at its own pace."""

from collections.abc import Sequence

from agent_audit.audit.case import run_case
from agent_audit.audit.context import Session
from agent_audit.audit.load import select_cases
from agent_audit.audit.new_cases import CaseWriter
from agent_audit.concurrency import map_ordered
from agent_audit.records.suite import Case
from agent_audit.results.regressions import mark_changes
from agent_audit.store.evals_file import NO_OUTPUT
from agent_audit.store.result_log import ResultLog
from agent_audit.text.phrases import count_of
from agent_audit.trials.inputs import fetch_image


async def run_cases(session: Session, writer: CaseWriter | None, *, accept: bool) -> ResultLog:
    cases = _list_cases(session, writer)
    stale, silent = session.find_stale_claims(), list[Case]()
    results, done, answered = ResultLog(len(cases)), 0, 0

    async def take(position: int) -> None:
        nonlocal done, answered
        case: Case | None = cases[position]
        if writer is not None and cases[position].planned:
            case = await writer.write(cases[position])
            case = None if session.options.cases else case
        if case is None:
            return
        result = await run_case(session, await fetch_image(session, case))
        if (trial := result.shown_trial) is not None:
            answered += trial.answer.output is not None
            silent.extend([result.case] if trial.answer.output is None else [])
        done += 1
        session.progress.show("Running cases", done, len(cases))
        results.put(position, mark_changes(result, session.history, stale, accept=accept))

    session.progress.show("Running cases", 0, len(cases))
    # More cases are in hand than can call at once, so that one that waits to retry leaves no place idle.
    await map_ordered(take, range(len(cases)), max(16, 2 * session.services.scheduler.concurrency))
    if done:
        _mark_silent_cases(session, silent)
        session.progress.say(f"{answered} of {count_of(done, 'eval')} returned output")
        _report_assertions(session, cases)
    results.close_gaps()
    return results


def _list_cases(session: Session, writer: CaseWriter | None) -> list[Case]:
    """The cases that were asked for and those still to be written, in the suite's order."""
    cases = select_cases(session.loaded.cases, session.options.cases)
    if writer is None:
        return cases
    places = {case.id: place for place, case in enumerate(session.loaded.suite.evals)}
    return sorted([*cases, *writer.planned], key=lambda case: places.get(case.id, len(places)))


def _report_assertions(session: Session, cases: Sequence[Case]) -> None:
    if written := session.assertions_written:
        session.progress.say(
            f"Wrote {count_of(sum(written), 'assertion')} across {count_of(len(written), 'eval')}"
        )
    elif all(case.real_assertions for case in cases):
        session.progress.say("Assertions already present — skipping Step 3.")


def _mark_silent_cases(session: Session, silent: Sequence[Case]) -> None:
    """A case that has no assertions and gave no output gets the protocol's placeholder."""
    bare = [case for case in silent if not (case.real_assertions or session.loaded.is_scored(case))]
    if bare and session.may_write:
        with session.edit() as draft:
            for stored in filter(None, map(draft.case, bare)):
                if not stored.real_assertions:
                    draft.set_assertions(stored, [NO_OUTPUT])
