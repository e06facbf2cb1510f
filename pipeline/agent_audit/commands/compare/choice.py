"""Choose the cheapest eligible target that is not shown to be worse, or say what is still unknown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_audit.records.comparison import TargetResult
from agent_audit.results.statistics import SIGNIFICANCE, sign_test, wilson
from agent_audit.text.phrases import count_of

# A target that trails is chosen only once the cases rule out a gap in pass rate larger than this.
MARGIN = 0.10
_UNDECIDED = "Cannot tell yet"
_FAR_TOO_MANY_CASES = 2000
# Gates that say nothing about how good a target is.
_MISHAPS = {"provider_error", "untested"}


@dataclass(frozen=True)
class ScoredTarget:
    """`shares` holds, for each case with a result, the share of its trials that passed."""

    result: TargetResult
    shares: Mapping[str, float]

    @property
    def name(self) -> str:
        return self.result.target_id


@dataclass(frozen=True)
class _Duel:
    """One target against a rival on the cases that both have. `gained` and `lost` sum the differences."""

    cases: int
    wins: int
    losses: int
    gained: float
    lost: float

    @property
    def trails(self) -> bool:
        return self.lost > self.gained + 1e-9

    @property
    def shown_worse(self) -> bool:
        return self.trails and self.losses > self.wins and sign_test(self.wins, self.losses) <= SIGNIFICANCE

    @property
    def worst_gap(self) -> float:
        """How far behind it may be: the upper Wilson bound of what it lost, less the lower of what it gained."""
        return wilson(self.lost, self.cases)[1] - wilson(self.gained, self.cases)[0]

    @property
    def open(self) -> bool:
        return self.trails and not self.shown_worse and self.worst_gap > MARGIN

    def count_cases_needed(self) -> int | None:
        """How many cases in all would settle it, if the new ones went as these did."""
        cases = self.cases
        while (cases := cases + 1 + cases // 50) <= self.cases + _FAR_TOO_MANY_CASES:
            scale = cases / self.cases
            wins, losses = round(self.wins * scale), int(self.losses * scale)
            if not _Duel(cases, wins, losses, self.gained * scale, self.lost * scale).open:
                return cases
        return None


def choose(contenders: Sequence[ScoredTarget]) -> tuple[str | None, str]:
    """The chosen target's id, or None, and the reason."""
    # A mock costs nothing and knows the answers, so it would beat every real target.
    field = [one for one in contenders if not one.result.mock] or list(contenders)
    eligible = [one for one in field if one.result.eligible]
    unfinished = [
        one for one in field if one.result.gate_failures and {*one.result.gate_failures} <= _MISHAPS
    ]
    names = ", ".join(one.name for one in unfinished)
    unknown = f"errors or missing verdicts are all that rule out {names}. Fix their cause and run again."
    if blank := next((one for one in eligible if not one.shares), None):
        cause = "Trials that chose the assertions never do, so run again if the suite is new."
        return None, f"{_UNDECIDED}: {blank.name} has no result that counts. {cause}"
    if eligible:
        choice, reason = _choose_among(eligible)
        chosen = next((one for one in eligible if one.name == choice), None)
        if better := next((one for one in unfinished if chosen and _duel(chosen, one).shown_worse), None):
            return None, f"{_UNDECIDED}: {choice} is shown to be worse than {better.name}, and {unknown}"
        reason += f" This may change: {unknown}" if unfinished else ""
    elif unfinished:
        choice, reason = None, f"{_UNDECIDED}: {unknown}"
    elif any("passes_nothing" in one.result.gate_failures for one in field):
        choice, reason = None, "No target is fit: those that cleared the other gates failed every case."
    else:
        choice, reason = None, "No target is fit: each one failed a hard gate."
    return choice, reason + (" A mock is never chosen beside a real target." * (len(field) < len(contenders)))


def _choose_among(able: Sequence[ScoredTarget]) -> tuple[str | None, str]:
    left = [one for one in able if not any(_duel(one, rival).shown_worse for rival in able)]
    if not left:
        return (
            None,
            f"{_UNDECIDED}: each target loses to another, on different cases. Give all the same cases.",
        )
    best = min(left, key=_preference)
    rivals = [one for one in left if one is not best]
    unpriced = ", ".join(one.name for one in left if one.result.trial_cost_usd is None)
    if rivals and unpriced and best.result.trial_cost_usd != 0:
        return None, (
            f"{_UNDECIDED}: {', '.join(one.name for one in left)} are not shown to differ, and the cost of "
            f"{unpriced} is unknown. Give input_usd_per_million and output_usd_per_million."
        )
    for rival in sorted(rivals, key=lambda one: -(one.result.pass_rate or 0)):
        if doubt := _find_doubt(best, rival):
            return None, f"{_UNDECIDED}: {doubt}"
    beaten = [one.name for one in able if not any(one is kept for kept in left)]
    return best.name, _explain(best, rivals, beaten)


def _preference(one: ScoredTarget) -> tuple[float, float]:
    cost_usd = one.result.trial_cost_usd
    return math.inf if cost_usd is None else cost_usd, -round(one.result.pass_rate or 0, 9)


def _duel(one: ScoredTarget, rival: ScoredTarget) -> _Duel:
    gaps = [share - rival.shares[case] for case, share in one.shares.items() if case in rival.shares]
    ahead, behind = [gap for gap in gaps if gap > 0], [-gap for gap in gaps if gap < 0]
    return _Duel(len(gaps), len(ahead), len(behind), math.fsum(ahead), math.fsum(behind))


def _find_doubt(best: ScoredTarget, rival: ScoredTarget) -> str | None:
    """Why "not shown to be worse" would only mean "not looked at closely enough"."""
    if missing := [case for case, share in rival.shares.items() if share and case not in best.shares]:
        return (
            f"{best.name} has no result on {count_of(len(missing), 'case')} that {rival.name} passes, such as "
            f"{missing[0]}. Run again, or keep to the cases that both can take."
        )
    duel = _duel(best, rival)
    if not duel.open:
        return None
    needed = duel.count_cases_needed()
    remedy = f"About {count_of(needed - duel.cases, 'more case')}" if needed else "Only far more cases"
    return (
        f"{best.name} costs least, but did worse than {rival.name} on {duel.losses} of "
        f"{count_of(duel.cases, 'case')} and better on {duel.wins}. That is too few to show that it is worse, "
        f"or that it is within {MARGIN * 100:.0f} points. {remedy} like these would decide it."
    )


def _explain(best: ScoredTarget, rivals: Sequence[ScoredTarget], beaten: Sequence[str]) -> str:
    result = best.result
    name = best.name + (" (mock)" if result.mock else "")
    if rivals:
        standing = "no eligible target is shown to be better, and none as good costs less"
    elif beaten:
        standing = "it is the only eligible target that is not shown to be worse"
    else:
        standing = "it is the only eligible target that passes anything"
    text = f"{name} passes {result.pass_rate or 0:.0%} over {count_of(result.cases, 'case')}: {standing}."
    if beaten:
        text += f" Shown to be worse, case by case: {', '.join(beaten)}."
    if tied := [one.name for one in rivals if _preference(one) == _preference(best)]:
        text += f" It ties with {', '.join(tied)} on pass rate and cost, and is listed first."
    gaps = [(duel.worst_gap, one.name) for one in rivals if (duel := _duel(best, one)).cases]
    if gaps and (widest := max(gaps))[0] >= 0.005:
        text += (
            f" With this many cases it could still be up to {widest[0] * 100:.0f} points behind {widest[1]}."
        )
    return text + (" Its cost is unknown." if result.trial_cost_usd is None else "")
