"""Compare this run with what was last decided, here or in the accepted file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.records.call import Profile
from agent_audit.records.last_results import Decided, LastResults, State
from agent_audit.records.record import digest
from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.skill import Skill
from agent_audit.store.paths import LAST_RESULTS_FILE, SkillPaths
from agent_audit.store.runs import list_runs, parse_record, peek_record
from agent_audit.text.data import load_json


@dataclass(frozen=True)
class History:
    """`other_model` names whose results exist but cannot be compared with this target's.

    `flaky_at_accept` holds the keys that are flaky in the accepted file, whatever they have done since.
    """

    last: LastResults
    other_model: str | None = None
    flaky_at_accept: Collection[str] = ()

    def passed_before(self, key: str) -> bool:
        decided = self.last.results.get(key)
        return decided is not None and decided.state in ("passed", "regressed")

    def never_passed(self, key: str) -> bool:
        """True for an assertion that has only been seen to fail, or whose failure was accepted."""
        decided = self.last.results.get(key)
        return decided is not None and (
            decided.state == "accepted" or (decided.state == "failed" and not decided.lost)
        )


def read_accepted(paths: SkillPaths) -> LastResults | None:
    path = paths.readable(paths.accepted)
    remedy = "Restore it from version control, or delete it and accept the skill again."
    return parse_record(load_json(path), LastResults, path, remedy) if path.exists() else None


def read_history(
    paths: SkillPaths, accepted: LastResults | None, target: Profile, skill: Skill, current: Path
) -> History:
    """`current` is this run's folder, which holds results of its own when it is resumed."""
    last = LastResults(model=target.model, runner=target.runner, lines=digest_lines(skill.texts))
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
        news = (
            {"results": lapsed | accepted.results, "lines": accepted.lines}
            if accepted
            else {"results": lapsed}
        )
        last = last.model_copy(update={**news, "accepted": mark})
    flaky = {key for key, one in accepted.results.items() if one.flaky} if accepted else ()
    return History(last, f"{other.model} ({other.runner} runner)" if other else None, flaky)


def recall_history(history: History, results: Sequence[CaseResult]) -> History:
    """The history that a saved run was compared with, as far as its results show it."""
    before = dict(history.last.results)
    for result in results:
        for one in result.assertions:
            if one.outcome in ("passed", "failed"):
                state: State = "passed" if one.regressed else "failed" if one.fixed else _state(one)
                before[one.key] = Decided(result.case.id, one.assertion.text, state, one.provisional)
    return replace(history, last=history.last.model_copy(update={"results": before}))


def _comparable(last: LastResults, target: Profile) -> bool:
    return (last.model, last.runner) == (target.model, target.runner)


def mark_changes(result: CaseResult, history: History, stale: Collection[str]) -> CaseResult:
    """Label each assertion as regressed, fixed, stale or accepted."""

    def mark(one: AssertionResult) -> AssertionResult:
        before = history.last.results.get(one.key)
        state, failed = before and before.state, one.outcome == "failed"
        is_stale = result.case.claim_of(one.assertion) in stale
        # What only ever passed now and then may fail four times by chance, so it takes an edit to regress.
        slipped = before is not None and (
            (state == "passed" and not before.flaky) or (state in ("passed", "regressed") and is_stale)
        )
        marks = {
            "stale": is_stale,
            "accepted": failed and state == "accepted",
            "regressed": failed and slipped and not one.overturned,
            "fixed": (one.outcome, result.verdict) == ("passed", "passed")
            and state not in (None, "passed")
            and not one.overturned,
        }
        return one.model_copy(update=marks) if any(marks.values()) else one

    return result.model_copy(update={"assertions": tuple(map(mark, result.assertions))})


def advance(history: History, results: Sequence[CaseResult]) -> LastResults:
    """The last results after this run. Flaky and errored assertions keep their last decided result."""
    decided = dict(history.last.results)
    for result in results:
        for one in result.assertions:
            if one.outcome in ("passed", "failed"):
                decided[one.key] = Decided(
                    case=result.case.id,
                    assertion=one.assertion.text,
                    state=_state(one),
                    provisional=one.provisional,
                    # If a person overruled the judge, it may fail the next like reply too.
                    flaky=one.outcome == "passed" and one.overturned,
                    lost=_state(one) == "failed" and one.key in decided and not history.never_passed(one.key),
                )
            elif one.outcome == "flaky" and one.key in decided:
                decided[one.key] = replace(decided[one.key], provisional=False)
            elif one.outcome == "flaky" and one.dropped is None:
                decided[one.key] = Decided(
                    case=result.case.id, assertion=one.assertion.text, state="passed", flaky=True
                )
    return history.last.model_copy(update={"results": decided})


def _state(one: AssertionResult) -> State:
    if one.outcome == "passed":
        return "passed"
    return "accepted" if one.accepted else "regressed" if one.regressed else "failed"


def digest_lines(texts: Mapping[str, str]) -> dict[str, str]:
    return {
        file: " ".join(_digest_line(line) for line in text.split("\n") if line.strip())
        for file, text in texts.items()
    }


def _digest_line(line: str) -> str:
    return digest(line.split())[:6]
