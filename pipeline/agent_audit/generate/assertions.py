"""Write a case's assertions from its first trials."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from agent_audit.concurrency import map_ordered
from agent_audit.generate.claims import with_its_list
from agent_audit.generate.end_state_checks import try_commands
from agent_audit.generate.proposals import Evidence, distinct
from agent_audit.generate.selection import GradedAssertion, find_unfairness, rank, sign
from agent_audit.generate.writer import Writer
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import show_situation
from agent_audit.records.call import CallError
from agent_audit.records.result import BASELINE, SKILL, Grade
from agent_audit.records.suite import Assertion, Claim, Dropped
from agent_audit.store.suite_edits import SetAssertions
from agent_audit.trials.case_trials import Arm, CaseTrials

_BRIEF = "[Not shown to the assistant: what its user wants and knows]\n"


def gather_evidence(writer: Writer, trials: CaseTrials, claims: Sequence[Claim]) -> Evidence:
    case = trials.job.case
    baselines = (trial.answer for trial in trials.of(BASELINE) if trial.answer.output or trial.answer.partial)
    return Evidence(
        case=case,
        message="\n\n".join(
            [
                show_situation(trials.job),
                *([_BRIEF + render("user_brief", user=case.user)] if case.user else []),
            ]
        ),
        claims=tuple(with_its_list(writer.skill, one) for one in writer.offer_claims(case, claims)),
        answer=trials.answered(SKILL)[0].answer,
        baseline=next(baselines, None),
        has_tools=writer.has_tools,
    )


async def write_assertions(
    writer: Writer, judge: Judge, trials: CaseTrials, claims: Sequence[Claim]
) -> SetAssertions:
    """Raises `CallError` if none can be written, so that a rerun tries again."""
    evidence = gather_evidence(writer, trials, claims)
    proposed = await writer.propose(evidence)
    kept, dropped = await select_assertions(
        writer,
        judge,
        trials,
        evidence,
        proposed.assertions,
        writer.most_assertions(evidence.case),
        confirms=writer.target.in_rounds,
    )
    if not kept:
        why = f", as {dropped[0].reason}" if dropped else ""
        raise CallError("unreadable", f"none that the writer proposed held up{why}. Add one, or run again.")
    return propose_assertions(writer, trials, kept, [*proposed.dropped, *dropped])


async def select_assertions(
    writer: Writer,
    judge: Judge,
    trials: CaseTrials,
    evidence: Evidence,
    proposed: Sequence[Assertion],
    room: int,
    *,
    confirms: bool = False,
) -> tuple[list[Assertion], list[Dropped]]:
    """Grade the candidates on the first trials, and keep a failing one only if it is fair.

    With `confirms`, the trials that a failure will need are run while its fairness is still in question.
    """
    assertions, dropped = await try_commands(judge, trials, distinct(proposed))
    case = evidence.case
    # The baseline's grades only choose among assertions, so with room for all they are not needed.
    must_choose = len(assertions) > room or any(one.claim not in case.claims for one in assertions)
    first = [trials.answered(SKILL)[0], *trials.answered(BASELINE)[:must_choose]]
    graded = await grade_trials(judge, trials.job, first, assertions, counted=())
    against: list[Grade | None] = graded[1] if len(graded) > 1 else [None] * len(assertions)
    tried = [GradedAssertion(*one) for one in zip(assertions, graded[0], against, strict=True)]

    async def find_objection(candidate: GradedAssertion) -> str | None:
        assertion, grade = candidate.assertion, candidate.grade
        if grade is not None and grade.passed is False:
            return await find_unfairness(assertion, evidence, writer, grade.evidence)
        if evidence.answer.withheld or evidence.answer.unfinished:
            # It is the trial that fell short, and a later one may decide the assertion.
            return None
        if grade is not None and grade.passed is None and (assertion.check or assertion.claim != case.claim):
            return grade.evidence
        return None

    async def confirm() -> None:
        if confirms and any(one.fails for one in tried):
            await trials.take(Arm(SKILL, trials.job.skill), case.rules.confirmations, [first[0].id])

    steps: list[Callable[[], Awaitable[str | None]]] = [
        *(partial(find_objection, one) for one in tried),
        confirm,
    ]
    *reasons, _ = await map_ordered(lambda step: step(), steps)
    candidates = [one for one, reason in zip(tried, reasons, strict=True) if reason is None]
    dropped += [
        Dropped(case=case.id, text=one.assertion.text, reason=reason)
        for one, reason in zip(tried, reasons, strict=True)
        if reason is not None
    ]
    kept = rank(candidates, evidence, writer.rules.least, room)
    dropped += [
        Dropped(case=case.id, text=candidate.assertion.text, reason="the case has enough that show more")
        for candidate in candidates
        if candidate.assertion not in kept
    ]
    return [sign(assertion) for assertion in kept], dropped


def propose_assertions(
    writer: Writer, trials: CaseTrials, assertions: Sequence[Assertion], dropped: Sequence[Dropped]
) -> SetAssertions:
    """The edit that gives the case these assertions, and records the trials that chose them."""
    case, selecting = trials.job.case, (*trials.answered(SKILL)[:1], *trials.of(BASELINE)[:1])
    update = {
        "assertions": tuple(assertions),
        "selected_on": tuple(dict.fromkeys([*case.selected_on, *(trial.id for trial in selecting)])),
        "selected_with": writer.setting,
    }
    return SetAssertions(case, case.model_copy(update=update), dropped)
