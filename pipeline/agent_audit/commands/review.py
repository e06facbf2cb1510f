"""Apply a person's verdicts to a saved run, and keep them for later runs and for `calibrate`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.record import save_run
from agent_audit.errors import AuditError
from agent_audit.files import lock_for, write_atomically
from agent_audit.grading.outcomes import decide_case
from agent_audit.grading.reviewed import apply_reviews, show_reviewed
from agent_audit.records.last_results import LastResults
from agent_audit.records.result import SKILL, AssertionResult, CaseResult
from agent_audit.records.run import Run
from agent_audit.records.trial import Trial
from agent_audit.report.commands import relocate
from agent_audit.report.html import render_report
from agent_audit.report.page.trend import list_later_runs
from agent_audit.results.regressions import History, advance
from agent_audit.results.summary import summarise
from agent_audit.store.paths import LAST_RESULTS_FILE, REPORT_FILE, RUN_FILE
from agent_audit.store.reviews import Labelled, Reviews, add_labelled
from agent_audit.store.runs import peek_record
from agent_audit.store.saved_runs import load_run
from agent_audit.text.phrases import count_of, name_cases, shorten


@dataclass(frozen=True)
class Doubt:
    """One assertion on one reply, for a person to decide."""

    result: CaseResult
    assertion: AssertionResult
    trial: Trial


def list_doubts(run: Run, *, judged: bool, case: str | None = None) -> Iterator[Doubt]:
    """What waits for a person and what the judge failed; with `judged`, all that either of them decided."""
    for result in run.cases if case is None else [_find_case(run, case)]:
        for one in result.assertions:
            by_judge = any(grade.by == "judge" for grade in one.grades)
            waits = one.assertion.human_review and one.outcome == "pending"
            wanted = judged if one.reviewed else waits or (by_judge and (judged or one.outcome != "passed"))
            if wanted and (trial := result.find_trial_behind(one)):
                yield Doubt(result, one, trial)


def find_doubt(run: Run, case: str, number: int, trial_number: int | None) -> Doubt:
    """Both numbers count from 1."""
    result = _find_case(run, case)
    if number > len(result.assertions):
        listed = "".join(
            f"\n  {index}. {shorten(one.assertion.text, 100)}"
            for index, one in enumerate(result.assertions, 1)
        )
        has = count_of(len(result.assertions), "assertion")
        raise AuditError(f"--assertion is {number}, but case {case} has {has} in run {run.number}.{listed}")
    one = result.assertions[number - 1]
    if one.outcome == "untestable":
        raise AuditError(
            f"Assertion {number} of case {case} was not run, so it has no verdict: {one.evidence}"
        )
    replies = {t.repeat + 1: t for t in result.trials if t.arm == SKILL and t.answer.output is not None}
    trial = result.find_trial_behind(one) if trial_number is None else replies.get(trial_number)
    if trial is None:
        remedy = f"Give --trial one of {', '.join(map(str, replies))}." if replies else "Run the case again."
        raise AuditError(f"Case {case} has no such reply in run {run.number}. {remedy}")
    return Doubt(result, one, trial)


def record_verdict(folder: Path, loaded: LoadedSkill, doubt: Doubt, *, passed: bool) -> None:
    """Decide the assertion wherever its case has that reply, and save the run at once."""
    case, assertion = doubt.result.case, doubt.assertion.assertion
    row = Labelled(
        output=show_reviewed(case, doubt.trial),
        assertion=assertion.text,
        passed=passed,
        prompt=case.prompt,
        key=case.key_of(assertion),
    )
    # Another review may have saved the run since this one opened it.
    with lock_for(folder / RUN_FILE):
        run = relocate(load_run(folder), folder)
        add_labelled(loaded.paths, loaded.cases, row)
        results = tuple(_decide_again(result, Reviews([row])) for result in run.cases)
        summary = summarise(run.summary, results, run.summary.repeats)
        run = run.model_copy(update={"cases": results, "summary": summary})
        last = peek_record(folder / LAST_RESULTS_FILE, LastResults)
        save_run(run, folder, last and advance(History(last), results))


def refresh_later_pages(folder: Path) -> None:
    """Their trend shows this run's verdict. One that cannot be read or written keeps its page."""
    for later in list_later_runs(folder):
        with suppress(AuditError):
            write_atomically(later / REPORT_FILE, render_report(relocate(load_run(later), later), later))


def _find_case(run: Run, name: str) -> CaseResult:
    if result := next((result for result in run.cases if str(result.case.id) == name), None):
        return result
    held = name_cases([result.case.id for result in run.cases]) if run.cases else "no cases"
    raise AuditError(f"--case is {name}, but run {run.number} has {held}. Name one of its cases.")


def _decide_again(result: CaseResult, reviews: Reviews) -> CaseResult:
    assertions = tuple(apply_reviews(reviews, result.case, result.trials, one) for one in result.assertions)
    if assertions == result.assertions:
        return result
    verdict, reason = decide_case(assertions)
    return result.model_copy(update={"assertions": assertions, "verdict": verdict, "reason": reason})
