"""The one answer to "is this version of the skill worse than that one?". It samples until it knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.grading.judge import Judge
from agent_audit.records.result import Contrast, Count
from agent_audit.records.suite import Assertion
from agent_audit.results.statistics import fisher_drop
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, Tally, sample_both

# A pass rate that has fallen by no more than this is no worse.
_ALIKE = 0.2001
_WORST_FIRST = ("worse", "errored", "undecided", "no-worse")


@dataclass(frozen=True)
class Policy:
    """`looks` holds the trials of the control and of the variant at each look. A control with none counts as perfect.

    A drop counts once a one-sided Fisher test gives `drop_p` or less. Until the last look, a variant needs
    `least_passes` to be cleared. With `every`, the other assertions go on when one is found worse.
    """

    looks: tuple[tuple[int, int], ...]
    drop_p: float
    least_passes: int = 0
    every: bool = False


MUTANT = Policy(((3, 3), (5, 5), (8, 8)), 0.01, least_passes=3)
# For one rule whose words have gone: three passes against four failures are enough.
EXPECTED_LOSS = Policy(((2, 2), (3, 4), (5, 5), (8, 8)), 0.035, least_passes=2)
# For a few rules that should be as they were.
UNLIKELY_LOSS = Policy(((0, 2), (3, 3), (5, 5), (8, 8)), 0.01)


def for_side_effects(assertions: int) -> Policy:
    """For a whole suite. Each assertion is a chance of a false alarm, so more of them need a clearer drop."""
    looks = ((0, 3), (6, 6), (10, 10), (15, 15), (20, 20))
    return Policy(looks, min(0.02, 0.04 / max(assertions, 1)), every=True)


@dataclass(frozen=True)
class Contrasts:
    """`each` holds every assertion, worst first. `may_tell` is true if another look could settle what is open."""

    each: tuple[tuple[Assertion, Contrast], ...]
    control: Tally
    variant: Tally
    may_tell: bool

    @property
    def outcome(self) -> str:
        return self.each[0][1].outcome


async def compare(
    judge: Judge,
    sites: Sequence[Site],
    control: Arm,
    variant: Arm,
    policy: Policy,
    most_looks: int | None = None,
) -> Contrasts:
    """With `most_looks`, what is still open after that many is undecided. Trials that exist are not run again."""
    assertions = {one.fingerprint: one for site in sites for one in site.assertions}
    found: dict[str, Contrast] = {}
    open_ones = list(assertions)
    for look in policy.looks[:most_looks]:
        before, after = await sample_both(judge, sites, (control, variant), look)
        found |= {name: _weigh(name, before, after, policy, look) for name in open_ones}
        open_ones = [name for name in open_ones if _may_tell(found[name], policy, look)]
        if not policy.every and any(one.outcome == "worse" for one in found.values()):
            open_ones = []
        if not open_ones:
            break
        sites = [_narrow(site, open_ones) for site in sites]

    def rank(name: str) -> tuple[int, float, float]:
        one = found[name]
        return _WORST_FIRST.index(one.outcome), _chance(one.before, one.after), -one.before.share

    each = tuple((assertions[name], found[name]) for name in sorted(found, key=rank))
    return Contrasts(each, before, after, bool(open_ones))


def describe(name: str, before: Tally, after: Tally) -> Contrast:
    """The counts for the assertion with this fingerprint, and replies that differ on it if any do."""
    old, new = before.count(name), after.count(name)
    fell = new.share < old.share
    before_reply, before_quote = before.show(name, passed=fell or new.share == old.share)
    after_reply, after_quote = after.show(name, passed=not fell)
    return Contrast(
        outcome="undecided",
        before=old,
        after=new,
        before_reply=before_reply,
        after_reply=after_reply,
        before_quote=before_quote,
        after_quote=after_quote,
        after_reason=after.reasons.get(name) if fell else None,
    )


def _weigh(name: str, before: Tally, after: Tally, policy: Policy, look: tuple[int, int]) -> Contrast:
    found = describe(name, before, after)
    old, new, is_last = found.before, found.after, look == policy.looks[-1]
    is_alike = (old.share if look[0] else 1) - new.share <= _ALIKE
    if _chance(old, new) <= policy.drop_p:
        return found.model_copy(update={"outcome": "worse"})
    if any(2 * len(tally.whole) < asked for tally, asked in zip((before, after), look, strict=True)) or (
        after.error and not new.trials
    ):
        return found.model_copy(update={"outcome": "errored", "error": after.error or before.error})
    if is_alike and (max(new.passes, sum(after.whole)) >= policy.least_passes or not old.passes or is_last):
        return found.model_copy(update={"outcome": "no-worse"})
    return found


def _may_tell(found: Contrast, policy: Policy, look: tuple[int, int]) -> bool:
    """Whether the trials that are left could still show a drop, or that there is none."""
    old, new, most = found.before, found.after, policy.looks[-1]
    if found.outcome != "undecided" or look == most:
        return False
    best_old = Count(passes=old.passes + most[0] - look[0], trials=old.trials + most[0] - look[0])
    worst_new = Count(passes=new.passes, trials=new.trials + most[1] - look[1])
    best_new = (new.passes + most[1] - look[1]) / worst_new.trials
    return _chance(best_old, worst_new) <= policy.drop_p or old.share - best_new <= _ALIKE


def _chance(before: Count, after: Count) -> float:
    return fisher_drop(before.passes, before.trials, after.passes, after.trials)


def _narrow(site: Site, names: Sequence[str]) -> Site:
    """The judge is not called for settled assertions alone."""
    kept = tuple(one for one in site.assertions if one.fingerprint in names)
    settled = (one for one in site.assertions if one.fingerprint not in names)
    return replace(site, assertions=kept, beside=(*site.beside, *settled)) if kept else site
