"""Apply a person's verdicts to a saved run, and keep them for `calibrate`."""

from collections.abc import Iterator
from pathlib import Path

from agent_audit.audit.record import save_run
from agent_audit.grading.outcomes import decide_case
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.last_results import LastResults
from agent_audit.records.result import AssertionResult, CaseResult, Grade
from agent_audit.records.run import Run
from agent_audit.results.regressions import History, advance
from agent_audit.results.summary import summarise
from agent_audit.store.paths import LAST_RESULTS_FILE, SkillPaths
from agent_audit.store.reviews import Labelled, add_labelled
from agent_audit.store.runs import peek_record


def list_doubts(run: Run, *, judged: bool) -> Iterator[tuple[CaseResult, AssertionResult]]:
    """What waits for a person and what the judge failed; with `judged`, all that the judge decided."""
    for result in run.cases:
        trial = result.shown_trial
        for one in result.assertions if trial and trial.answer.output is not None else ():
            graders = {grade.by for grade in one.grades}
            doubted = "judge" in graders and (judged or one.outcome != "passed")
            if "person" not in graders and (
                doubted or (one.assertion.human_review and one.outcome == "pending")
            ):
                yield result, one


def record_verdict(run: Run, folder: Path, paths: SkillPaths, key: str, *, passed: bool) -> Run:
    """Decide one assertion on its case's shown reply, and save the run at once."""
    results = list(run.cases)
    for index, result in enumerate(results):
        trial = result.shown_trial
        if trial is None or all(one.key != key for one in result.assertions):
            continue
        grade = Grade(
            trial_id=trial.id, arm="skill", passed=passed, evidence="decided by a person", by="person"
        )
        assertions = tuple(_overrule(one, grade) if one.key == key else one for one in result.assertions)
        verdict, reason = decide_case(assertions)
        results[index] = result.model_copy(
            update={"assertions": assertions, "verdict": verdict, "reason": reason}
        )
        text = next(one.assertion.text for one in assertions if one.key == key)
        row = Labelled(
            output=assistant_side(trial.answer), assertion=text, passed=passed, prompt=result.case.prompt
        )
        add_labelled(paths.reviews, row)
    summary = summarise(run.summary, results, run.summary.repeats)
    run = run.model_copy(update={"cases": tuple(results), "summary": summary})
    last = peek_record(folder / LAST_RESULTS_FILE, LastResults)
    save_run(run, folder, last and advance(History(last), results))
    return run


def _overrule(one: AssertionResult, grade: Grade) -> AssertionResult:
    others = [other for other in one.grades if other.trial_id != grade.trial_id]
    counted = all(other.counted for other in one.grades if other.trial_id == grade.trial_id)
    return one.model_copy(
        update={
            "outcome": "passed" if grade.passed else "failed",
            "evidence": grade.evidence,
            "grades": (grade.model_copy(update={"counted": counted}), *others),
            "regressed": one.regressed and not grade.passed,
            "accepted": one.accepted and not grade.passed,
        }
    )
