"""The next step for each outcome of a case. A report puts the skill's path and the run's flags in for PATH."""

import shlex

from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult

UNFINISHED = {
    "error": "This says nothing about the skill. Remove the cause, then run `agent-audit run PATH --resume`.",
    "untestable": "Supply what it needs, choose a model or runner that has it, or take the case out of the suite.",
}
_REPEATS_TO_MEASURE = 8


def advise(kind: str, claim: ClaimResult | None, result: CaseResult, one: AssertionResult) -> str:
    """`one` is the first assertion that calls for an action of this kind."""
    case = f"--case {shlex.quote(str(result.case.id))}"
    if kind == "review":
        return "Decide it with `agent-audit review PATH`."
    if kind == "accepted":
        return "It was accepted, so it does not fail the run. Mend the rule, or take out the assertion."
    if kind == "flaky":
        return (
            "It passes only some of the time, which does not fail the run. See how often with "
            f"`agent-audit run PATH {case} --repeat {_REPEATS_TO_MEASURE}`."
        )
    advice = (
        claim and claim.advice
    ) or f"Change the skill or its test, then run `agent-audit run PATH {case}`."
    if one.reviewed or not any(grade.by == "judge" for grade in one.grades):
        return advice
    number = result.assertions.index(one) + 1
    return f"{advice} If the judge is wrong: `agent-audit review PATH {case} --assertion {number} --pass`."
