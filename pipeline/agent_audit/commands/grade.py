"""Grade a saved run's trials again, with today's assertions and judge. No trial is run."""

from dataclasses import replace

from agent_audit.audit.case import run_case
from agent_audit.audit.context import Services, open_session
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.record import assemble, save_run
from agent_audit.concurrency import map_ordered
from agent_audit.models.budget import Budget
from agent_audit.models.scheduler import Scheduler
from agent_audit.models.unused import Unused
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.skill import SkillFile
from agent_audit.results.regressions import mark_changes
from agent_audit.targets.select import Backends


def needs_judge(loaded: LoadedSkill, saved: Run) -> bool:
    cases = [*loaded.cases, *(result.case for result in saved.cases)]
    return loaded.rubric is not None or any(one.judged for case in cases for one in case.real_assertions)


async def regrade_in_code(options: Options, loaded: LoadedSkill, saved: Run) -> Run:
    """`regrade`, with no model at all: it needs no key and no server."""
    absent = Unused(saved.target)
    services = Services(options, Backends(absent, absent, absent), Scheduler(1, Budget(0)), Silent())
    return await regrade(services, loaded, saved)


async def regrade(services: Services, loaded: LoadedSkill, saved: Run) -> Run:
    """The result is a new run. Later runs do not compare against it, since its trials are not new."""
    repeat = saved.summary.reliability.k if saved.summary.reliability else 1
    options = replace(services.options, frozen=True, repeat=repeat, mode=saved.summary.mode)
    services = replace(
        services, options=options, backends=replace(services.backends, target=Unused(saved.target))
    )
    today = {case.id: case for case in loaded.cases}
    if loaded.skill.digest != saved.skill.digest:
        paths = dict.fromkeys([saved.skill.main, *saved.skill.texts])
        files = tuple(
            SkillFile(path, saved.skill.texts[path].encode(), saved.skill.texts[path]) for path in paths
        )
        loaded = replace(loaded, skill=replace(loaded.skill, files=files))
    with open_session(services, loaded) as session:
        session.note(f"These are the trials of run {saved.number}, graded again.")

        async def grade(result: CaseResult) -> CaseResult:
            case = today.get(result.case.id)
            if case is None or case.stimulus != result.case.stimulus or not case.real_assertions:
                case = result.case
            trials = [trial for trial in result.trials if trial.arm in ("skill", "baseline")]
            return (
                await run_case(session, case, trials)
                if trials and (case.real_assertions or result.scorecards)
                else result
            )

        anchors, stale = session.locate_claims(), session.find_stale_claims()
        results = [
            mark_changes(result, session.history, stale, accept=False)
            for result in await map_ordered(grade, saved.cases)
        ]
        run = assemble(session, results, anchors, saved.findings, {}, saved.summary.triggers)
        save_run(run, session.folder.path, None)
        return run
