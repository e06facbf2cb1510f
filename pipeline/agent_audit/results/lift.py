"""Does the skill beat no skill? Statistics count cases, and only trials that selected nothing."""

from collections.abc import Sequence
from math import ceil
from statistics import fmean

from agent_audit.records.result import AssertionResult, CaseResult
from agent_audit.records.summary import Lift, Reliability
from agent_audit.results.statistics import SIGNIFICANCE, pass_all, sign_test, wilson

_MOST_MORE_CASES = 500


def measure_lift(results: Sequence[CaseResult]) -> Lift:
    measured = [(_margin(result), _extra_cost(result)) for result in results]
    margins = [margin for margin, _ in measured if margin is not None]
    wins, losses = sum(margin > 0 for margin in margins), sum(margin < 0 for margin in margins)
    p_value = sign_test(wins, losses) if wins + losses else None
    decided = p_value is not None and p_value <= SIGNIFICANCE
    extras = [extra for _, extra in measured if extra]
    return Lift(
        verdict=("helps" if wins > losses else "hurts") if decided else "undecided",
        wins=wins,
        losses=losses,
        ties=len(margins) - wins - losses,
        left_out=sum(margin is None for margin, _ in measured),
        p_value=p_value,
        interval=wilson(wins, wins + losses) if wins + losses else None,
        more_cases=None if decided else _more_cases(wins, losses, len(margins)),
        extra_tokens=fmean(tokens for tokens, _ in extras) if extras else None,
        extra_ms=fmean(ms for _, ms in extras) if extras else None,
    )


def measure_reliability(results: Sequence[CaseResult], k: int) -> Reliability | None:
    rates = []
    for result in results if k > 1 else ():
        trials: dict[str, list[bool | None]] = {}
        for one in result.assertions:
            for grade in one.grades:
                if grade.counted and grade.arm == "skill":
                    trials.setdefault(grade.trial_id, []).append(grade.passed)
        whole = [all(passes) for passes in trials.values() if False in passes or None not in passes]
        if len(whole) >= k:
            rates.append(pass_all(sum(whole), len(whole), k))
    return Reliability(k=k, rate=fmean(rates), cases=len(rates)) if rates else None


def _counted(one: AssertionResult, arm: str) -> list[bool]:
    return [g.passed for g in one.grades if g.arm == arm and g.counted and g.passed is not None]


def _margin(result: CaseResult) -> int | None:
    """Passes with the skill less passes without. Equal numbers of trials keep a tie as likely to tip either way."""
    pairs = [
        pair
        for one in result.assertions
        for pair in zip(_counted(one, "skill"), _counted(one, "baseline"), strict=False)
    ]
    return sum(with_skill - without for with_skill, without in pairs) if pairs else None


def _extra_cost(result: CaseResult) -> tuple[float, float] | None:
    answered = [trial for trial in result.trials if trial.answer.output is not None and trial.measured]
    own, plain = ([trial for trial in answered if trial.arm == arm] for arm in ("skill", "baseline"))
    if not own or not plain:
        return None
    tokens = [fmean(trial.answer.usage.total_tokens for trial in arm) for arm in (own, plain)]
    times = [fmean(trial.duration_ms for trial in arm) for arm in (own, plain)]
    return tokens[0] - tokens[1], times[0] - times[1]


def _more_cases(wins: int, losses: int, cases: int) -> int | None:
    """How many more cases would decide, if they went as these did."""
    if wins == losses:
        return None
    ahead, behind = max(wins, losses), min(wins, losses)
    for more in range(1, _MOST_MORE_CASES):
        growth = (cases + more) / cases
        if sign_test(int(ahead * growth), ceil(behind * growth)) <= SIGNIFICANCE:
            return more
    return None
