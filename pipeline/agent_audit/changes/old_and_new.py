"""Try assertions on the skill as it was and as it is, with as few trials as will tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agent_audit.changes.find import Difference, Edit
from agent_audit.grading.judge import Judge
from agent_audit.records.result import SKILL
from agent_audit.records.suite import Assertion
from agent_audit.results.statistics import fisher_drop
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, Tally, sample_arms

BEFORE = "before"
# At each look: the trials of the old and the new version, and the chance at or below which a drop counts.
# Two passes against four failures have a chance of 0.067. Mixed results must be clearer, as each look adds risk.
_LOOKS = ((1, 1, 0.0), (1, 2, 0.0), (2, 4, 0.07), (4, 4, 0.035), (4, 6, 0.035), (6, 8, 0.035))
_LEAST_FAILURES = 4
_KEPT_SHARE = 0.75


@dataclass(frozen=True)
class Contrast:
    """`unfit` means that the old version fails the assertions too. `assertion` is the one that decided.

    `before` and `after` are replies that show the finding, if both versions were graded.
    """

    finding: Literal["lost", "kept", "unfit", "unclear", "errored"]
    assertion: Assertion
    evidence: str
    before: str | None = None
    after: str | None = None


async def compare_versions(judge: Judge, site: Site, changes: Difference, *, loss_expected: bool) -> Contrast:
    old, new = Arm(BEFORE, changes.old, cached=True), Arm(SKILL, changes.new)
    found = Contrast("errored", site.assertions[0], "its trials gave no result")
    # If a loss is expected, one pass could be a slip of the model.
    for old_count, new_count, drop_p in _LOOKS[loss_expected:]:
        (before,) = await sample_arms(judge, [site], [old], old_count)
        passing = [one for one in site.assertions if any(before.each.get(one.fingerprint, ()))]
        if not passing:
            if old_count == 1:
                continue
            return (
                Contrast("unfit", found.assertion, "the old version fails it too") if before.each else found
            )
        (after,) = await sample_arms(judge, [site], [new], new_count)
        graded = [one for one in passing if one.fingerprint in after.each]
        if not graded:
            break
        found = _weigh(graded, before, after, drop_p, loss_expected)
        if found.finding != "unclear" or (loss_expected and not _may_decide(graded, before, after)):
            break
    return found


async def was_mostly_failing(judge: Judge, site: Site, changes: Difference) -> bool:
    """Whether the old version fails more than half of the trials that a comparison may give it."""
    most = _LOOKS[-1][0]
    (tally,) = await sample_arms(judge, [site], [Arm(BEFORE, changes.old, cached=True)], most)
    return tally.whole.count(False) > most / 2


def _may_decide(assertions: Sequence[Assertion], before: Tally, after: Tally) -> bool:
    """Whether the trials that are left could still show a loss, or that the rule is kept."""
    most_old, most_new, drop_p = _LOOKS[-1]
    for one in assertions:
        old, new = before.each[one.fingerprint], after.each[one.fingerprint]
        best_old, best_new = most_old - old.count(False), most_new - new.count(False)
        if (
            best_new >= _KEPT_SHARE * most_new
            or fisher_drop(best_old, most_old, sum(new), most_new) <= drop_p
        ):
            return True
    return False


def _weigh(
    assertions: Sequence[Assertion], before: Tally, after: Tally, drop_p: float, loss_expected: bool
) -> Contrast:
    def chance(assertion: Assertion) -> float:
        old, new = before.each[assertion.fingerprint], after.each[assertion.fingerprint]
        return fisher_drop(sum(old), len(old), sum(new), len(new))

    worst = min(assertions, key=chance)
    old, new = before.each[worst.fingerprint], after.each[worst.fingerprint]
    evidence = f"passed {sum(old)} of {len(old)} trials before, and {sum(new)} of {len(new)} now"
    passed, failed = (worst.fingerprint, True), (worst.fingerprint, False)
    if new.count(False) >= _LEAST_FAILURES and chance(worst) <= drop_p:
        return Contrast("lost", worst, evidence, before.answers[passed].output, after.answers[failed].output)
    # If both versions seldom pass, a rewording is no worse. That does not show a deleted rule to be kept.
    least = _KEPT_SHARE if loss_expected else min(_KEPT_SHARE, sum(old) / len(old))
    kept = sum(new) / len(new) >= least and any(new)
    shown = after.answers[passed if kept else failed].output
    return Contrast("kept" if kept else "unclear", worst, evidence, before.answers[passed].output, shown)


async def find_culprits(
    judge: Judge, site: Site, changes: Difference, likeliest: Sequence[Edit]
) -> Sequence[Edit]:
    """The edits that must be undone for the assertions to pass again. The old version is known to pass them."""

    async def mends(edits: Sequence[Edit]) -> bool:
        skill = changes.undo(edits)
        arm = Arm(f"undo:{skill.digest[:8]}", skill, cached=True)
        for count in (2, 3):
            (tally,) = await sample_arms(judge, [site], [arm], count)
            if sum(tally.whole) != 1:
                break
        return sum(tally.whole) >= 2

    suspects: Sequence[Edit] = changes.edits
    if likeliest and (len(likeliest) == len(suspects) or await mends(likeliest)):
        return likeliest
    while len(suspects) > 1:
        for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
            if await mends(half):
                suspects = half
                break
        else:
            return [edit for edit in suspects if edit in likeliest] or suspects
    return suspects
