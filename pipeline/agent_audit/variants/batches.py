"""Choose the cases that each claim's mutants run on. Claims that share a case share their mutants' trials."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from agent_audit.records.result import BASELINE, AssertionResult, CaseResult, LocatedClaim
from agent_audit.records.suite import CaseId
from agent_audit.results.claims import Tests
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.variants.compare_arms import Site

_MOST_CASES = 3


@dataclass(frozen=True)
class HoldingClaim:
    """A claim that holds, with its assertions in the cases that will try it."""

    located: LocatedClaim
    sites: Sequence[Site]

    @property
    def id(self) -> str:
        return self.located.claim.id


def choose_batches(
    claims: Sequence[LocatedClaim],
    holding: Mapping[str | None, Tests],
    open_trials: Callable[[CaseResult], CaseTrials],
) -> list[list[HoldingClaim]]:
    """The case that can try the most claims goes first. A claim that is left alone runs on several cases."""
    subjects = (HoldingClaim(one, _choose_sites(one, holding[one.claim.id], open_trials)) for one in claims)
    waiting, batches = [subject for subject in subjects if subject.sites], []
    while waiting:
        ((case_id, count),) = Counter(site.case.id for one in waiting for site in one.sites).most_common(1)
        if count == 1:
            break
        shared = [(one, site) for one in waiting for site in one.sites if site.case.id == case_id]
        judged = tuple(assertion for _, site in shared for assertion in site.assertions if assertion.judged)
        batches.append([replace(one, sites=[replace(site, beside=judged)]) for one, site in shared])
        waiting = [one for one in waiting if all(site.case.id != case_id for site in one.sites)]
    return batches + [[replace(one, sites=one.sites[:_MOST_CASES])] for one in waiting]


def _choose_sites(
    located: LocatedClaim, tests: Tests, open_trials: Callable[[CaseResult], CaseTrials]
) -> list[Site]:
    """The cases where the baseline does worst. The skill's own trials play no part: they are the control."""
    usable: dict[CaseId, tuple[CaseResult, list[AssertionResult]]] = {}
    for result, one in tests:
        if result.case.rules.compared:
            usable.setdefault(result.case.id, (result, []))[1].append(one)
    shares = {name: _baseline_share(ones) for name, (_, ones) in usable.items()}
    worst = min(shares.values(), default=0.0)
    best = [entry for name, entry in usable.items() if shares[name] == worst]
    best.sort(key=lambda entry: entry[0].case.claim != located.claim.id)
    return [
        Site(result.case, open_trials(result), tuple(one.assertion for one in ones), result.case.selected_on)
        for result, ones in best
    ]


def _baseline_share(ones: Sequence[AssertionResult]) -> float:
    passes = [g.passed for one in ones for g in one.grades if g.arm == BASELINE and g.passed is not None]
    return fmean(passes) if passes else 0.0
