"""Make sure that a verdict rests on the skill's usual job, and not on how it says that it cannot do it."""

from agent_audit.audit.context import Context
from agent_audit.grading.obstacles import gives, suggest_agent
from agent_audit.grading.produced import judge_trial
from agent_audit.prompts.render import render
from agent_audit.records.remarks import Remarks, note, stop
from agent_audit.records.result import SKILL
from agent_audit.records.suite import Case
from agent_audit.skill.needs import infer_needs
from agent_audit.trials.case_trials import CaseTrials


async def find_hindrance(context: Context, case: Case, trials: CaseTrials) -> str | None:
    """What kept every trial from the main job, if something did. Once the case has passed, it is known to run."""
    grader, answered = context.grader, trials.answered(SKILL)
    has_run = any(grader.history.passed_before(case.key_of(one)) for one in case.real_assertions)
    if not case.main_job or has_run or grader.judge.model.profile.small:
        return None
    found = None
    for trial in answered:
        if trial.answer.unfinished:
            found = (
                f'the conversation was not over after {case.most_turns} turns. Raise its user\'s "max_turns".'
            )
            continue
        (decision,) = await judge_trial(grader.judge, [render("unhindered")], trials.job, trial)
        if decision.fault is not None:
            return f"it is not known whether the job could be done, since {decision.evidence}"
        if decision.passed is not False:
            return None
        found = f"the trial lacked something that the job needs. {decision.evidence}"
    return found


def doubt_older_cases(context: Context) -> Remarks:
    """With no case for the main job, only the skill's text can say what the trials went without."""
    loaded, target = context.loaded, context.grader.target
    cases, shared = loaded.cases, context.provisions.stand_ins
    if target.mock or not target.sees_skill or context.options.cases or any(case.main_job for case in cases):
        return Remarks()
    why = infer_needs(loaded.skill).get("mcp")
    if why is None or any(gives("mcp", target, shared.overlay(case.mcp, {})) for case in cases):
        return Remarks()
    has_tools = "tools" in target.abilities
    remedy = "`agent-audit run PATH --extend` writes stand-ins." if has_tools else suggest_agent(target)
    # A person who wrote cases here may have meant to test without the server. Tests for real use did not.
    is_meant = any(not case.untouched for case in loaded.own_cases)
    is_meant |= not all(case.rules.may_be_excused for case in cases)
    remark = note if is_meant or any(case.mcp for case in cases) else stop
    return remark(
        f"The skill's main job was not run: it needs an MCP server ({why}), and no trial had one. {remedy}"
    )
