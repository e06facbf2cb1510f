"""A person's assertion may ask for a deed that the trial lacked the means for, as chat does for saving a file."""

import re
from collections.abc import Sequence

from agent_audit.grading.confirm import Grader
from agent_audit.grading.grades import wants_absence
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
    if not (doubted and trials.job.case.rules.may_be_excused):
        return list(results)
    is_chat, judged = grader.target.skill_in_prompt, [one for one in doubted if one.assertion.judged]
    toolless = await _trace_each("lacked_tool", grader, trials, judged) if is_chat else {}
    undone = [one for one in doubted if one.key not in toolless and not wants_absence(one.assertion)]
    lacks = {}
    if undone and grader.target.sees_skill and not grader.judge.model.profile.small:
        lacks = await _find_lacks_of_agent(grader, trials, undone) or await _find_unanswered(
            grader, trials, undone
        )

    def excuse(one: AssertionResult) -> AssertionResult:
        if one.key in toolless:
            evidence = (
                f"not testable here: it takes a tool: {toolless[one.key]}. {suggest_agent(grader.target)}"
            )
            return one.model_copy(update={"outcome": "untestable", "evidence": evidence})
        # The case can be given what it lacked, so until then the run is incomplete.
        return (
            one.model_copy(update={"outcome": "errored", "evidence": lacks[one.key]})
            if one.key in lacks
            else one
        )

    return list(map(excuse, results))


async def _trace_each(
    prompt: str, grader: Grader, trials: CaseTrials, failures: Sequence[AssertionResult]
) -> dict[str, str]:
    """The evidence for each failure of which the prompt's statement holds."""
    statements = [render(prompt, assertion=one.assertion.text) for one in failures]
    decisions = await judge_trial(grader.judge, statements, trials.job, trials.answered(SKILL)[0])
    found = zip(failures, decisions, strict=True)
    return {one.key: said.evidence for one, said in found if said.passed and said.quote}


async def _find_unanswered(
    grader: Grader, trials: CaseTrials, undone: Sequence[AssertionResult]
) -> dict[str, str]:
    """Where the skill says to ask, and the case has nobody to answer."""
    has_asked = re.search(r"[?\uff1f]", trials.answered(SKILL)[0].answer.output or "")
    if trials.job.case.user or not has_asked or "dialogue" not in guess_needs(grader.skill):
        return {}
    found = await _trace_each("lacked_user", grader, trials, undone)
    # If most of the job waited on the answer, the rest might well have followed it too.
    if 2 * len(found) > len(undone):
        found = dict.fromkeys((one.key for one in undone), next(iter(found.values()))) | found
    return {
        key: f'nobody was there to answer {quote}. Give the case a "user".' for key, quote in found.items()
    }


async def _find_lacks_of_agent(
    grader: Grader, trials: CaseTrials, undone: Sequence[AssertionResult]
) -> dict[str, str]:
    """The judge is asked only on a sign of a lack."""
    if not grader.target.program or is_provided_for(trials.job.case):
        return {}
    job, trial, needs = trials.job, trials.answered(SKILL)[0], guess_needs(grader.skill)
    # Stand-ins may answer some of what a skill wants of the network, but never all.
    is_unmet = "network" in needs or not all(gives(need, grader.target, job.stand_ins) for need in needs)
    if not (is_unmet or any(call.failed and call.name == "Bash" for call in trial.answer.tool_calls)):
        return {}
    (said,) = await judge_trial(grader.judge, [render("unhindered")], job, trial)
    lack = f"the trial lacked something that the job needs, so this may not be the skill's doing: {said.evidence}"
    return {one.key: lack for one in undone if said.passed is False and said.quote}
