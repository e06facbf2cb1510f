"""From grades to outcomes and verdicts. A failure counts only once it is confirmed."""

from collections.abc import Collection, Sequence

from agent_audit.records.result import AssertionResult, Grade, Outcome, Verdict


def count_unconfirmed(grades: Sequence[Grade], selecting: Collection[str], needed: int) -> int:
    """For an assertion that has only failed, how many more fresh trials it must fail. Otherwise 0."""
    decided = [grade for grade in grades if grade.arm == "skill" and grade.passed is not None]
    if not decided or any(grade.passed or grade.by == "person" for grade in decided):
        return 0
    return max(needed - sum(grade.trial_id not in selecting for grade in decided), 0)


def decide(grades: Sequence[Grade], selecting: Collection[str], needed: int) -> tuple[Outcome, str]:
    """The outcome in the skill arm, and its evidence."""
    own = [grade for grade in grades if grade.arm == "skill"]
    passes = [grade for grade in own if grade.passed]
    failures = [grade for grade in own if grade.passed is False]
    if not passes and not failures:
        return "errored", own[0].evidence if own else "it was not graded"
    if not failures:
        return "passed", passes[0].evidence
    tally = f"failed {len(failures)} of {len(passes) + len(failures)} trials"
    if passes:
        return "flaky", f"{failures[0].evidence} ({tally})"
    if count_unconfirmed(own, selecting, needed):
        return "errored", f"{failures[0].evidence} ({tally}, too few to confirm it)"
    return "failed", failures[0].evidence + (f" ({tally})" if len(failures) > 1 else "")


def decide_case(results: Sequence[AssertionResult]) -> tuple[Verdict, str | None]:
    """The case's verdict, with the reason for one that is no result."""
    first = {result.outcome: result for result in reversed(results)}
    if "failed" in first:
        return "failed", None
    if "errored" in first:
        return "errored", f"{first['errored'].assertion.text.rstrip('.')}: {first['errored'].evidence}"
    if set(first) == {"untestable"}:
        return "untestable", first["untestable"].evidence
    if undecided := first.get("pending") or first.get("untestable"):
        return "pending", undecided.evidence
    return "passed", None
