"""A person's assertion may ask for a deed that the trial lacked the means for, as chat does for saving a file."""

from collections.abc import Sequence

from agent_audit.grading.confirm import Grader
from agent_audit.grading.grades import is_ban
from agent_audit.grading.obstacles import gives, is_provided_for, suggest_agent
from agent_audit.grading.produced import judge_trial
from agent_audit.prompts.render import render
from agent_audit.records.result import SKILL, AssertionResult
from agent_audit.skill.needs import guess_needs
from agent_audit.trials.case_trials import CaseTrials


async def excuse_deeds(
    grader: Grader, trials: CaseTrials, results: Sequence[AssertionResult]
) -> list[AssertionResult]:
    """A failure is not the skill's if the judge can quote the trial on what it lacked.

    The writer knew what the target has, and what has passed before needs no more, so neither is asked about.
    """
    doubted = [
        one
        for one in results
        if one.outcome == "failed" and not one.assertion.untouched
        if not (grader.history.passed_before(one.key) or one.reviewed)
        if not (one.against_earlier and one.against_earlier.before.passes)
    ]
    find_lacks = _find_lacks_of_agent if grader.target.program else _find_lacks_of_chat
    lacks = await find_lacks(grader, trials, doubted) if doubted else {}

    def excuse(one: AssertionResult) -> AssertionResult:
        # An agent can be given what it lacked, so until then the run is incomplete.
        outcome = "errored" if grader.target.program else "untestable"
        return one.model_copy(update={"outcome": outcome, "evidence": lacks[one.key]})

    return [excuse(one) if one.key in lacks else one for one in results]


async def _find_lacks_of_chat(
    grader: Grader, trials: CaseTrials, doubted: Sequence[AssertionResult]
) -> dict[str, str]:
    judged = [one for one in doubted if one.assertion.judged]
    if not (judged and grader.target.skill_in_prompt and trials.job.case.rules.may_be_excused):
        return {}
    statements = [render("lacked_tool", assertion=one.assertion.text) for one in judged]
    decisions = await judge_trial(grader.judge, statements, trials.job, trials.answered(SKILL)[0])
    return {
        one.key: f"not testable here: it takes a tool: {said.evidence}. {suggest_agent(grader.target)}"
        for one, said in zip(judged, decisions, strict=True)
        if said.passed and said.quote
    }


async def _find_lacks_of_agent(
    grader: Grader, trials: CaseTrials, doubted: Sequence[AssertionResult]
) -> dict[str, str]:
    """The judge is asked only on a sign of a lack. Nothing that is lacking excuses a broken ban."""
    job, trial, needs = trials.job, trials.answered(SKILL)[0], guess_needs(grader.skill)
    undone = [one for one in doubted if not is_ban(one.assertion)]
    # Stand-ins may answer some of what a skill wants of the network, but never all.
    is_unmet = "network" in needs or not all(gives(need, grader.target, job.stand_ins) for need in needs)
    has_sign = is_unmet or any(call.failed and call.name == "Bash" for call in trial.answer.tool_calls)
    if not (undone and has_sign) or is_provided_for(job.case) or grader.judge.model.profile.small:
        return {}
    (said,) = await judge_trial(grader.judge, [render("unhindered")], job, trial)
    lack = f"the trial lacked something that the job needs, so this may not be the skill's doing: {said.evidence}"
    return {one.key: lack for one in undone if said.passed is False and said.quote}
