"""Hold the stored cases against the earlier version, so that a rule which is only partly lost is noticed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from agent_audit.changes.find import Difference
from agent_audit.changes.plan import list_open_edits
from agent_audit.grading.confirm import Grader
from agent_audit.records.result import SKILL, AssertionResult, Contrast
from agent_audit.records.suite import Case
from agent_audit.trials.case_trials import Arm, CaseTrials
from agent_audit.variants.compare import Policy, compare
from agent_audit.variants.compare_arms import Site, sample_arms

BEFORE = "before"
_TRIALS_OF_A_KNOWN_FAILURE = 2


@dataclass(frozen=True)
class Watch:
    """How one case is compared. A `close` watch starts with more trials, and with one of the earlier version."""

    earlier: Arm
    policy: Policy
    close: bool

    @property
    def first_trials(self) -> int:
        return self.policy.looks[0][1] if self.close else 1


def choose_earlier(difference: Difference) -> Arm:
    """The old version, with the edits that a person has accepted since."""
    return Arm(BEFORE, difference.undo(list_open_edits(difference)), cached=True)


async def compare_case(grader: Grader, watch: Watch, case: Case, trials: CaseTrials) -> dict[str, Contrast]:
    """By fingerprint, the assertions that failed some trial. Only then is the earlier version graded."""
    judge, assertions = grader.judge, grader.list_decidable(case)
    first = max(watch.first_trials, len(trials.of(SKILL)))
    policy = replace(
        watch.policy, looks=((0, first), *(one for one in watch.policy.looks[1:] if one[1] >= first))
    )
    # A trial that chose an assertion is sure to pass it, and would flatter the version that it is of.
    spent = [name for name in case.selected_on if all(trial.id != name for trial in trials.of(SKILL))]
    site = Site(case, trials, tuple(assertions), tuple(spent))
    if known := tuple(one for one in assertions if grader.history.has_only_failed(case.key_of(one))):
        # Such a failure can be this commit's doing only if another commit had mended it, which few trials show.
        (old,) = await sample_arms(
            judge, [replace(site, assertions=known)], [watch.earlier], _TRIALS_OF_A_KNOWN_FAILURE
        )
        open_ones = (
            one for one in assertions if one not in known or old.count(one.fingerprint).passes or old.error
        )
        site = replace(site, assertions=tuple(open_ones), beside=known)
    if not site.assertions:
        return {}
    grader.progress.show(f"Comparing both versions on case {case.id}")
    found = await compare(judge, [site], watch.earlier, Arm(SKILL, trials.job.skill), policy)
    return {
        one.fingerprint: contrast for one, contrast in found.each if contrast.before.trials or contrast.error
    }


def apply_contrasts(
    results: Sequence[AssertionResult], contrasts: Mapping[str, Contrast]
) -> list[AssertionResult]:
    """An assertion that got worse has failed, even if it still passes now and then."""

    def apply(one: AssertionResult) -> AssertionResult:
        contrast = contrasts.get(one.assertion.fingerprint)
        if (
            contrast is None
            or one.outcome not in ("failed", "flaky", "errored")
            or one.reviewed
            or one.dropped
        ):
            return one
        one = one.model_copy(update={"against_earlier": contrast})
        if contrast.outcome == "worse":
            return one.model_copy(update={"outcome": "failed"})
        if contrast.error and one.outcome == "flaky":
            evidence = (
                f"{one.evidence}, and it could not be compared with the earlier version: {contrast.error}"
            )
            return one.model_copy(update={"outcome": "errored", "evidence": evidence})
        return one

    return list(map(apply, results))
