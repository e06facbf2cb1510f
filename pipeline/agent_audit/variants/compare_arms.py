"""Run some trials of a version of the skill, and count its passes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agent_audit.checks.tools import find_deciding_call
from agent_audit.concurrency import map_ordered
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.prompts.transcript import assistant_side, show_call
from agent_audit.records.result import Count, Grade
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Answer, Trial
from agent_audit.trials.case_trials import Arm, CaseTrials

_QUOTE_CHARS = 300


@dataclass(frozen=True)
class Site:
    """Some assertions of one case. `spent` names the trials that chose them, which prove nothing.

    The judge is asked about those `beside` them in the same call, so that it need not read the trial again.
    An `overlooked` lack excuses no failure. What all trials of both versions lacked cannot explain a difference.
    """

    case: Case
    trials: CaseTrials
    assertions: tuple[Assertion, ...]
    spent: tuple[str, ...] = ()
    beside: tuple[Assertion, ...] = ()
    overlooked: frozenset[str] = frozenset()


@dataclass
class Tally:
    """Whether each graded trial passed: `whole` on all its assertions, and `each` by assertion.

    `answers` has one for each assertion and grade that occurred, with the passage that decided the grade.
    `reasons` has the judge's for that failure. `error` says why some trial was not graded.
    """

    whole: list[bool]
    each: dict[str, list[bool]]
    answers: dict[tuple[str, bool], tuple[Answer, str | None]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    error: str | None = None

    def __str__(self) -> str:
        return f"{sum(self.whole)} of {len(self.whole)}"

    def count(self, name: str) -> Count:
        passes = self.each.get(name, ())
        return Count(passes=sum(passes), trials=len(passes))

    def show(self, name: str, *, passed: bool) -> tuple[str | None, str | None]:
        """A trial with that grade, or else one with the other, and its quote."""
        found = self.answers.get((name, passed)) or self.answers.get((name, not passed))
        return (assistant_side(found[0]), found[1]) if found else (None, None)


async def sample_arms(judge: Judge, sites: Sequence[Site], arms: Sequence[Arm], count: int) -> list[Tally]:
    """Deal `count` trials of each arm round the sites, the same way in every arm, and grade them."""

    async def sample(number: int, arm: Arm) -> list[tuple[Trial, Sequence[Grade | None]]]:
        site = sites[number]
        taken = await site.trials.take(arm, len(range(number, count, len(sites))), site.spent)
        answered = [_overlook(trial, site.overlooked) for trial in taken if trial.answer.output is not None]
        beside = site.beside * any(assertion.judged for assertion in site.assertions)
        rows = await grade_trials(judge, site.trials.job, answered, (*site.assertions, *beside))
        return [*zip(answered, rows, strict=True), *((one, ()) for one in taken if one.answer.output is None)]

    async def tally_arm(arm: Arm) -> Tally:
        tally = Tally([], {})
        graded = await map_ordered(lambda number: sample(number, arm), range(len(sites)))
        for site, rows in zip(sites, graded, strict=True):
            for trial, row in rows:
                _count(tally, trial.answer, list(zip(site.assertions, row, strict=False)))
        return tally

    return await map_ordered(tally_arm, arms)


async def sample_both(
    judge: Judge, sites: Sequence[Site], arms: Sequence[Arm], counts: Sequence[int]
) -> list[Tally]:
    """Sample two versions that are to be set against each other, each to its own count."""

    async def find_lacks(number: int) -> Site:
        site = sites[number]
        shares = [len(range(number, count, len(sites))) for count in counts]
        lacks = await take_lacks(site, arms, shares)
        return replace(site, overlooked=site.overlooked | frozenset.intersection(*lacks)) if lacks else site

    fair = await map_ordered(find_lacks, range(len(sites)))
    tallies = await map_ordered(lambda n: sample_arms(judge, fair, [arms[n]], counts[n]), (0, 1))
    return [tally for (tally,) in tallies]


async def take_lacks(site: Site, arms: Sequence[Arm], counts: Sequence[int]) -> list[frozenset[str]]:
    """Run two versions to these counts, and give what each trial that has a reply went without."""
    taken = await map_ordered(lambda n: site.trials.take(arms[n], counts[n], site.spent), (0, 1))
    return [frozenset(one.answer.withheld) for some in taken for one in some if one.answer.output is not None]


def _overlook(trial: Trial, lacked: frozenset[str]) -> Trial:
    left = tuple(clause for clause in trial.answer.withheld if clause not in lacked)
    return (
        trial.model_copy(update={"answer": trial.answer.model_copy(update={"withheld": left})})
        if lacked
        else trial
    )


def _count(tally: Tally, answer: Answer, grades: Sequence[tuple[Assertion, Grade | None]]) -> None:
    if answer.fault is not None:
        tally.error = answer.fault.message
    passes = [grade and grade.passed for _, grade in grades]
    for assertion, grade in grades:
        if grade is not None and grade.passed is None:
            tally.error = grade.evidence
        elif grade is not None and grade.passed is not None:
            tally.each.setdefault(assertion.fingerprint, []).append(grade.passed)
            if (key := (assertion.fingerprint, grade.passed)) not in tally.answers:
                tally.answers[key] = answer, grade.quote or _quote_call(assertion, answer)
                if grade.by == "judge" and not grade.passed:
                    tally.reasons[assertion.fingerprint] = grade.evidence
    if False in passes or (passes and None not in passes):
        tally.whole.append(all(passes))


def _quote_call(assertion: Assertion, answer: Answer) -> str | None:
    call = assertion.check and find_deciding_call(assertion.check, answer)
    return show_call(call)[:_QUOTE_CHARS] if call else None
