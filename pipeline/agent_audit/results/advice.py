"""The next steps for each outcome of a case or a change."""

from collections.abc import Sequence
from typing import get_args

from agent_audit.records.advice import Step, step
from agent_audit.records.change import Change
from agent_audit.records.options import DEFAULT_MODEL, Runner
from agent_audit.records.result import AssertionResult, CaseResult, ClaimResult
from agent_audit.records.summary import Summary

UNFINISHED = {
    "error": step("This says nothing about the skill. Remove the cause, then go on", "run", "--resume"),
    "untestable": step(
        "Supply what it needs, choose a model or runner that has it, or take it out of the suite"
    ),
}
_CHOICES = {
    "lost": "If it was not meant, undo it. If it was",
    "side-effect": "Reword or undo it. To keep it as it is",
    "not-obeyed": "Reword it, or remove what contradicts it. To keep it as it is",
}
_REPEATS_TO_MEASURE = 8


def advise(
    kind: str, claim: ClaimResult | None, result: CaseResult, one: AssertionResult
) -> tuple[Step, ...]:
    """`one` is the first assertion that calls for an action of this kind."""
    case = ("--case", result.case.id)
    if kind == "review":
        return (step("Decide it", "review"),)
    if kind == "outdated":
        return (step("Have the test follow the new words", "accept", "--claim", claim.id),) if claim else ()
    if kind == "accepted":
        return (step("Mend the rule, or take out the assertion"),)
    if kind == "flaky":
        return (step("See how often it passes", "run", *case, "--repeat", _REPEATS_TO_MEASURE),)
    steps = (claim.steps if claim else ()) or (
        step("Change the skill or its test, then try it", "run", *case),
    )
    if one.reviewed or not any(grade.by == "judge" for grade in one.grades):
        return steps
    number = result.assertions.index(one) + 1
    return (*steps, step("If the judge is wrong", "review", *case, "--assertion", number, "--pass"))


def blame_changes(claims: Sequence[ClaimResult], changes: Sequence[Change]) -> tuple[ClaimResult, ...]:
    """If a change elsewhere made a rule fail, the rule itself needs no mending."""
    culprits = {
        name: change for change in changes for name in change.broke_claims if name not in change.claims
    }

    def blame(claim: ClaimResult, change: Change) -> ClaimResult:
        text = f"The change at {change.place} did this. Reword or undo it, and run again"
        return claim.model_copy(update={"steps": (step(text, "run"),)})

    return tuple(blame(claim, culprits[claim.id]) if claim.id in culprits else claim for claim in claims)


def advise_change(change: Change, summary: Summary) -> tuple[Step, ...]:
    """An `accept` that is offered takes this change alone."""
    steps = []
    if change.try_with in ("triggers", "agent"):
        steps.append(_try_with_agent(change.try_with == "triggers", summary))
    elif change.try_with == "all" and change.finding not in ("wording", "still-stated"):
        steps.append(step("Try every change", "run", "--edits", "all"))
    elif change.try_with == "again" or change.finding == "errored":
        steps.append(
            step(
                "Remove the cause, then try it again" if change.finding == "errored" else "Try it",
                "run",
            )
        )
    if change.finding == "lint":
        steps.append(step("Mend it, then check the skill", "lint"))
    elif change.edits and change.blocking and change.finding != "errored":
        steps.append(step(_CHOICES.get(change.finding, _CHOICES["lost"]), "accept", "--claim", change.id))
    elif change.needs_look and not steps:
        doubt = "Other models may need these words" if change.finding == "kept-anyway" else "Read the replies"
        remedy = (
            "If they are wrong, reword the change and run again"
            if change.meant
            else "If this was not meant, undo it and run again"
        )
        steps.append(step(f"{doubt}. {remedy}", "run"))
    return tuple(steps)


def _try_with_agent(triggers: bool, summary: Summary) -> Step:
    """Only Claude has an agent runner that needs nothing installed."""
    text, verb = (
        ("See whether the skill is still loaded", "triggers") if triggers else ("Try it with tools", "run")
    )
    if summary.runner in set(get_args(Runner)) - {"chat"}:
        return step(text, verb)
    if summary.model.startswith("anthropic:"):
        return step(text, verb, "--runner", "agent")
    return step(f"{text}. That takes an agent, such as Claude with a key", verb, "--model", DEFAULT_MODEL)
