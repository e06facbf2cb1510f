"""Write a case's assertions from its first trials, and store them."""

from collections.abc import Sequence

from agent_audit.audit.context import Session
from agent_audit.generate.proposals import (
    Evidence,
    may_apply,
    propose_by_writer,
    propose_in_code,
    restate_uncovered,
)
from agent_audit.generate.selection import Candidate, distinct, find_unfairness, rank
from agent_audit.records.call import CallError
from agent_audit.records.result import Grade
from agent_audit.records.suite import Assertion, Case, Claim, Dropped
from agent_audit.trials.case_trials import Arms


def gather_evidence(session: Session, case: Case, arms: Arms, claims: Sequence[Claim]) -> Evidence:
    baselines = [trial.answer for trial in arms.of("baseline") if trial.answer.output or trial.answer.partial]
    return Evidence(
        case=case,
        message=arms.scene.message,
        claims=tuple(claim for claim in claims if may_apply(claim, case, session.loaded.suite.claims)),
        answer=arms.answered("skill")[0].answer,
        baseline=baselines[0] if baselines else None,
        main_file=session.skill.main.path,
        has_tools="tools" in session.target.abilities,
    )


async def write_assertions(session: Session, case: Case, arms: Arms) -> Case:
    """Return the case with assertions. Raises `CallError` if the writer fails, so that a rerun tries again."""
    claims = [anchor.claim for anchor in session.locate_claims() if not anchor.stale]
    evidence = gather_evidence(session, case, arms, claims)
    rules = session.rules
    proposed = [] if rules.changed else propose_in_code(evidence)
    # A small writer at best repeats a rule, and often twists it, so it is asked only where nothing else will do.
    if session.writer.profile.small and evidence.own is not None and not rules.changed:
        proposed += restate_uncovered(evidence, proposed, rules.least)
    else:
        proposed += await propose_by_writer(
            evidence, proposed, rules, session.briefing.system, session.writer
        )
        proposed += [] if rules.changed else restate_uncovered(evidence, proposed, 0)
    kept, dropped = await select_assertions(session, arms, evidence, proposed, rules.most)
    if not kept:
        raise CallError("unreadable", "none that the writer proposed held up. Add one, or run again.")
    session.assertions_written.append(len(kept))
    return store_assertions(session, case, arms, kept, dropped)


async def select_assertions(
    session: Session, arms: Arms, evidence: Evidence, proposed: Sequence[Assertion], room: int
) -> tuple[list[Assertion], list[Dropped]]:
    """Grade the candidates on the first trials, and keep a failing one only if it is fair."""
    assertions = distinct(proposed)
    small_judge = session.judge.asker.profile.small
    first = [arms.answered("skill")[0], *arms.answered("baseline")[:1]]
    graded = await arms.grade_each(
        first, assertions, judged=lambda trial: trial.arm == "skill" or not small_judge
    )
    against: list[Grade | None] = graded[1] if len(graded) > 1 else [None] * len(assertions)
    candidates, dropped = [], []
    for assertion, grade, baseline in zip(assertions, graded[0], against, strict=True):
        reason = None
        if grade is not None and grade.passed is False:
            reason = await find_unfairness(assertion, evidence, session.briefing.system, session.writer)
        elif (
            grade is not None
            and grade.passed is None
            and (assertion.check or assertion.claim != evidence.case.claim)
        ):
            reason = grade.evidence
        if reason is None:
            candidates.append(Candidate(assertion, grade, baseline))
        else:
            dropped.append(Dropped(case=evidence.case.id, text=assertion.text, reason=reason))
    return rank(candidates, evidence.case.claim, room), dropped


def store_assertions(
    session: Session, case: Case, arms: Arms, assertions: Sequence[Assertion], dropped: Sequence[Dropped]
) -> Case:
    """Replace the assertions that `case` was read with. If they have changed on disk since, those stand."""
    selecting = [trial.id for trial in (*arms.answered("skill")[:1], *arms.of("baseline")[:1])]
    marks = {
        "selected_on": list(dict.fromkeys([*case.selected_on, *selecting])),
        "selected_with": session.setting,
    }
    if not session.loaded.foreign:
        with session.edit() as draft:
            if stored := draft.case(case):
                if stored.real_assertions != case.real_assertions:
                    return stored
                draft.set_assertions(stored, assertions)
                draft.set_fields(stored, marks)
                draft.note_dropped(dropped)
    return case.model_copy(
        update={**marks, "selected_on": tuple(marks["selected_on"]), "assertions": tuple(assertions)}
    )
