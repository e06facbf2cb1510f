"""A person's assertion may ask for a deed, such as saving a file, that no chat reply could do."""

from collections.abc import Sequence

from agent_audit.grading.confirm import Grader
from agent_audit.grading.obstacles import suggest_agent
from agent_audit.grading.produced import judge_trial
from agent_audit.prompts.render import render
from agent_audit.records.result import SKILL, AssertionResult
from agent_audit.trials.case_trials import CaseTrials


async def excuse_deeds(
    grader: Grader, trials: CaseTrials, results: Sequence[AssertionResult]
) -> list[AssertionResult]:
    """A failure is not the skill's if the judge can quote the assistant on the tool that it lacked.

    The writer knew that there are no tools, and what has passed before needs none, so neither is asked about.
    """
    doubted = [
        one
        for one in results
        if one.outcome == "failed" and one.assertion.judged and not one.assertion.untouched
        if not (grader.history.passed_before(one.key) or one.reviewed)
        if not (one.against_earlier and one.against_earlier.before.passes)
    ]
    if not (doubted and grader.target.skill_in_prompt and trials.job.case.rules.may_be_excused):
        return list(results)
    statements = [render("lacked_tool", assertion=one.assertion.text) for one in doubted]
    decisions = await judge_trial(grader.judge, statements, trials.job, trials.answered(SKILL)[0])
    lacks = {
        one.key: said.evidence
        for one, said in zip(doubted, decisions, strict=True)
        if said.passed and said.quote
    }

    def excuse(one: AssertionResult) -> AssertionResult:
        evidence = f"not testable here: it takes a tool: {lacks[one.key]}. {suggest_agent(grader.target)}"
        return one.model_copy(update={"outcome": "untestable", "evidence": evidence})

    return [excuse(one) if one.key in lacks else one for one in results]
