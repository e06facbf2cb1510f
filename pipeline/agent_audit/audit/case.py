"""Take one case from its first trial to its verdict. No case waits for another."""

from collections.abc import Sequence

from agent_audit.audit.context import Session
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.grading.confirm import AGENT_REMEDY, grade_case, why_untestable
from agent_audit.grading.outcomes import decide_case
from agent_audit.grading.rubric_result import score_case
from agent_audit.records.call import CallError, Profile
from agent_audit.records.record import digest
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.suite import Ability, Case
from agent_audit.records.trial import Trial
from agent_audit.trials.case_trials import Arms
from agent_audit.trials.inputs import prepare_job


async def run_case(session: Session, case: Case, known: Sequence[Trial] = ()) -> CaseResult:
    """Given `known` trials, it grades those and runs none."""
    if reason := _find_obstacle(case, session.target):
        return CaseResult(case=case, verdict="untestable", reason=reason)
    try:
        arms = Arms(session, prepare_job(session, case), known, closed=bool(known))
    except AuditError as error:
        return CaseResult(case=case, verdict="errored", reason=str(error))
    repeats = session.options.trials_per_arm
    await map_ordered(lambda arm: arms.add(arm, repeats - len(arms.of(arm))), arms.names)
    if not arms.answered("skill"):
        fault = arms.of("skill")[0].answer.fault
        reason = fault.message if fault else "no reply"
        session.progress.say(f"⚠ eval-{case.id} returned no output — continuing. ({reason})")
        return CaseResult(case=case, verdict="errored", reason=reason, trials=arms.trials)
    if not case.real_assertions and not session.loaded.is_scored(case):
        from agent_audit.generate.assertions import write_assertions

        try:
            case = await write_assertions(session, case, arms)
        except CallError as error:
            return CaseResult(
                case=case, verdict="errored", reason=f"no assertions: {error}", trials=arms.trials
            )
    keys = [digest(str(case.id), case.stimulus, one.text, one.check)[:16] for one in case.real_assertions]
    if not session.options.grade:
        waiting = zip(keys, case.real_assertions, strict=True)
        results = [AssertionResult(key=key, assertion=one, outcome="pending") for key, one in waiting]
        return CaseResult(case=case, verdict="pending", assertions=tuple(results), trials=arms.trials)
    results = await grade_case(session, case, arms, keys)
    if any(one.outcome != "passed" for one in results):
        from agent_audit.generate.brittle import drop_brittle

        results = await drop_brittle(session, case, arms, results)
    scored, cards = await score_case(session, case, arms)
    verdict, why = decide_case([*results, *scored])
    return CaseResult(
        case=case,
        verdict=verdict,
        reason=why,
        assertions=(*results, *scored),
        trials=arms.trials,
        scorecards=cards,
    )


def _find_obstacle(case: Case, target: Profile) -> str | None:
    implied: dict[Ability, object] = {
        "vision": case.image,
        "shell": case.setup or case.commands,
        "tools": case.mcp,
    }
    needs = [need for need in case.needs if not (need == "mcp" and case.mcp)]
    needs += [need for need, sign in implied.items() if sign]
    if lacking := [need for need in dict.fromkeys(needs) if need not in target.abilities]:
        remedy = f" {AGENT_REMEDY}" if target.runner != "agent" else ""
        return f"not testable here: it needs {' and '.join(lacking)}, which {target.label} lacks.{remedy}"
    reasons = [why_untestable(assertion, target) for assertion in case.real_assertions]
    return reasons[0] if reasons and all(reasons) else None
