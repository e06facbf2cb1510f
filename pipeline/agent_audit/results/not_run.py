"""Find the tests that a run cannot try."""

from collections import Counter
from collections.abc import Iterator

from agent_audit.records.not_run import MAIN_JOB, NOT_A_TRIGGER_TEST, NotRun
from agent_audit.records.result import CaseResult


def find_undone_job(result: CaseResult, *, blocks: bool) -> Iterator[NotRun]:
    """Whatever else passes, a run in which no trial could do the skill's main job has not checked the skill."""
    excused = (one.evidence for one in result.assertions if one.outcome == "untestable" and one.grades)
    reason = result.reason if result.verdict == "untestable" else next(excused, None)
    if result.case.main_job and reason:
        what = f"{MAIN_JOB} (case {result.case.id})"
        reason = reason.removeprefix("not testable here: ")
        yield NotRun(kind="unsupported", what=what, reason=reason, blocks=blocks)


def find_unsupported(result: CaseResult) -> Iterator[NotRun]:
    """What another tool's case asks for that cannot be carried over: the whole case, or single assertions."""
    assertions = result.case.real_assertions
    reasons = Counter(one.unsupported for one in assertions if one.unsupported)
    is_whole = reasons.total() == len(assertions)
    for reason in [" ".join(reasons)] if reasons and is_whole else reasons:
        yield NotRun(
            kind="unsupported",
            what=f"case {result.case.id}",
            reason=reason,
            unit="case" if is_whole else "assertion",
            count=1 if is_whole else reasons[reason],
            # A test of triggering is sound as written, and only needs another command.
            blocks=any(NOT_A_TRIGGER_TEST not in one for one in (reasons if is_whole else [reason])),
        )
