"""Run a version of the skill against its control, until the trials have shown whether it does worse."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agent_audit.concurrency import map_ordered
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.records.suite import Assertion, Case
from agent_audit.results.statistics import fisher_drop
from agent_audit.trials.case_trials import Arm, CaseTrials

# Trials an arm at each look. The first can only end in "no worse": three trials never show a drop.
LOOKS = (3, 5, 8)
DROP_P = 0.01
_ALIKE = 0.2


@dataclass(frozen=True)
class Site:
    """Some assertions of one case. `spent` names the trials that chose them, which prove nothing.

    The judge is asked about those `beside` them in the same call, so that it need not read the trial again.
    """

    case: Case
    trials: CaseTrials
    assertions: tuple[Assertion, ...]
    spent: tuple[str, ...] = ()
    beside: tuple[Assertion, ...] = ()


@dataclass(frozen=True)
class Tally:
    """Whether each graded trial passed: `whole` on all its assertions, and `each` by assertion.

    `replies` has one reply for each assertion and grade that occurred.
    """

    whole: list[bool]
    each: dict[str, list[bool]]
    replies: dict[tuple[str, bool], str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{sum(self.whole)} of {len(self.whole)}"


@dataclass(frozen=True)
class Contrast:
    """`worse` is None when the trials cannot tell."""

    worse: bool | None
    control: Tally
    variant: Tally


async def compare_arms(judge: Judge, sites: Sequence[Site], control: Arm, variant: Arm) -> Contrast:
    for count in LOOKS:
        plain, altered = await sample_arms(judge, sites, (control, variant), count)
        if not plain.whole or not altered.whole:
            break
        for name in altered.each.keys() & plain.each.keys():
            before, after = plain.each[name], altered.each[name]
            if fisher_drop(sum(before), len(before), sum(after), len(after)) <= DROP_P:
                return Contrast(True, plain, altered)
        # The variant has passed so often that no further trial could show a drop.
        if fisher_drop(LOOKS[-1], LOOKS[-1], sum(altered.whole), LOOKS[-1]) > DROP_P:
            alike = _share(altered) >= _share(plain) - _ALIKE
            return Contrast(False if alike else None, plain, altered)
    return Contrast(None, plain, altered)


async def sample_arms(judge: Judge, sites: Sequence[Site], arms: Sequence[Arm], count: int) -> list[Tally]:
    """Deal `count` trials of each arm round the sites, the same way in every arm, and grade them."""
    tallies = [Tally([], {}) for _ in arms]

    async def sample(place: tuple[int, int]) -> None:
        site, tally = sites[place[0]], tallies[place[1]]
        taken = await site.trials.take(arms[place[1]], len(range(place[0], count, len(sites))), site.spent)
        answered = [trial for trial in taken if trial.answer.output is not None]
        beside = site.beside * any(assertion.judged for assertion in site.assertions)
        rows = await grade_trials(judge, site.trials.job, answered, (*site.assertions, *beside))
        for trial, row in zip(answered, rows, strict=True):
            passes = [grade.passed if grade else None for grade in row[: len(site.assertions)]]
            for assertion, passed in zip(site.assertions, passes, strict=True):
                if passed is not None:
                    tally.each.setdefault(assertion.fingerprint, []).append(passed)
                    tally.replies.setdefault((assertion.fingerprint, passed), trial.answer.output or "")
            if False in passes or None not in passes:
                tally.whole.append(all(passes))

    await map_ordered(sample, [(site, arm) for arm in range(len(arms)) for site in range(len(sites))])
    return tallies


def _share(tally: Tally) -> float:
    return sum(tally.whole) / len(tally.whole)
