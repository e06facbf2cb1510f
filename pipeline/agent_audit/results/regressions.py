"""Compare this run with what was last decided, here or in the accepted file."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.records.call import Profile
from agent_audit.records.last_results import Decided, LastResults, State
from agent_audit.records.record import digest
from agent_audit.records.result import SKILL, AssertionResult, CaseResult
from agent_audit.store.paths import LAST_RESULTS_FILE, SkillPaths
from agent_audit.store.runs import list_runs, parse_record, peek_record
from agent_audit.text.data import load_json

_BY_CHANCE = 0.01
_MOST_RETRIES_FACTOR = 3


@dataclass(frozen=True)
class History:
    """`other_model` names whose results exist but cannot be compared with this target's."""

    last: LastResults
    other_model: str | None = None

    def passed_before(self, key: str) -> bool:
        decided = self.last.results.get(key)
        return decided is not None and decided.state in ("passed", "regressed")

    def has_only_failed(self, key: str) -> bool:
        decided = self.last.results.get(key)
        return decided is not None and not decided.passes

    def count_confirmations(self, key: str, usual: int) -> int:
        """The failures in a row that chance would not give, going by how often the assertion has passed."""
        decided = self.last.results.get(key)
        if decided is None or not decided.is_flaky:
            return usual
        # A few trials may overstate the pass rate, so one more failure is counted.
        needed = math.ceil(math.log(_BY_CHANCE) / math.log(1 - decided.passes / (decided.trials + 1)))
        return min(max(needed, usual), _MOST_RETRIES_FACTOR * usual) if usual > 1 else usual


def read_accepted(paths: SkillPaths) -> LastResults | None:
    path = paths.readable(paths.accepted)
    remedy = "Restore it from version control, or delete it and accept the skill again."
    return parse_record(load_json(path), LastResults, path, remedy) if path.exists() else None


def read_history(paths: SkillPaths, accepted: LastResults | None, target: Profile, current: Path) -> History:
    """`current` is this run's folder, which holds results of its own when it is resumed."""
    last = LastResults(model=target.model, runner=target.runner)
    other = None
    for folder in list_runs(paths.runs):
        if folder == current or (earlier := peek_record(folder / LAST_RESULTS_FILE, LastResults)) is None:
            continue
        if _comparable(earlier, target):
            last, other = earlier, None
            break
        other = other or earlier
    if accepted is not None and not _comparable(accepted, target):
        accepted, other = None, accepted
    if last.accepted != (mark := accepted and digest(accepted)):
        lapsed = {
            key: replace(decided, state="failed") if decided.state == "accepted" else decided
            for key, decided in last.results.items()
        }
        results = lapsed | (accepted.results if accepted else {})
        last = last.model_copy(update={"results": results, "accepted": mark})
    return History(last, f"{other.model} ({other.runner} runner)" if other else None)


def recall_history(history: History, results: Sequence[CaseResult]) -> History:
    """The history that a saved run was compared with, as far as its results show it."""
    before = dict(history.last.results)
    for result in results:
        for one in result.assertions:
            if one.outcome in ("passed", "failed"):
                state: State = "passed" if one.regressed else "failed" if one.fixed else _state(one)
                before[one.key] = Decided(result.case.id, one.assertion.text, state, one.provisional, 1, 1)
    return replace(history, last=history.last.model_copy(update={"results": before}))


def _comparable(last: LastResults, target: Profile) -> bool:
    return (last.model, last.runner) == (target.model, target.runner)


def mark_changes(
    result: CaseResult, history: History, stale: Collection[str], outdated: Collection[str] = ()
) -> CaseResult:
    """Label each assertion. `outdated` names the stale claims whose words an earlier commit changed."""

    def mark(one: AssertionResult) -> AssertionResult:
        before = history.last.results.get(one.key)
        state, failed = before and before.state, one.outcome == "failed"
        claim = result.case.claim_of(one.assertion)
        is_stale = claim in stale
        is_worse = one.against_earlier is not None and one.against_earlier.outcome == "worse"
        # An assertion that seldom passed may fail every trial by chance, so it regresses only if its rule was edited.
        was_steady = before is not None and 2 * before.passes > before.trials
        slipped = (state == "passed" and was_steady) or (state in ("passed", "regressed") and is_stale)
        is_outdated = failed and not is_worse and claim in outdated and one.assertion.untouched
        marks = {
            "stale": is_stale,
            "outdated": is_outdated,
            "accepted": failed and state == "accepted" and not is_worse,
            "regressed": failed and (slipped or is_worse) and not one.overturned and not is_outdated,
            "fixed": (one.outcome, result.verdict) == ("passed", "passed")
            and state not in (None, "passed")
            and not _is_accepted_as_flaky(before)
            and not one.overturned,
        }
        return one.model_copy(update=marks) if any(marks.values()) else one

    return result.model_copy(update={"assertions": tuple(map(mark, result.assertions))})


def advance(history: History, results: Sequence[CaseResult]) -> LastResults:
    """The last results after this run. Flaky and errored assertions keep their last decided state."""
    decided = dict(history.last.results)
    for result in results:
        for one in result.assertions:
            before = decided.get(one.key)
            if one.outcome in ("passed", "failed") or (
                one.outcome == "flaky" and (before or not one.dropped)
            ):
                decided[one.key] = _decide(result, one, before)
    return history.last.model_copy(update={"results": decided})


def _decide(result: CaseResult, one: AssertionResult, before: Decided | None) -> Decided:
    passes, trials = (before.passes, before.trials) if before else (0, 0)
    state = (before.state if before else "passed") if one.outcome == "flaky" else _state(one)
    if _is_accepted_as_flaky(before) and not one.regressed:
        state = "accepted"
    # Another clean pass tells nothing new, and counting it would change the accepted file each time.
    elif one.outcome != "failed" and state != "accepted":
        own = [grade for grade in one.grades if grade.arm == SKILL and grade.passed is not None]
        # If a person overruled the judge, it may fail the next like reply too.
        failures = sum(not grade.passed for grade in own) + one.overturned
        if failures or not passes or passes < trials:
            passed = max(sum(bool(grade.passed) for grade in own), 1)
            passes, trials = passes + passed, trials + passed + failures
    return Decided(
        result.case.id, one.assertion.text, state, one.provisional and one.outcome != "flaky", passes, trials
    )


def _is_accepted_as_flaky(decided: Decided | None) -> bool:
    """A lucky pass does not show that such an assertion is mended."""
    return decided is not None and decided.state == "accepted" and decided.is_flaky


def _state(one: AssertionResult) -> State:
    if one.outcome == "passed":
        return "passed"
    return "accepted" if one.accepted else "regressed" if one.regressed else "failed"
