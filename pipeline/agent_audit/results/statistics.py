"""Exact and Wilson methods, which hold for a handful of cases."""

from collections.abc import Sequence
from math import ceil, comb, sqrt
from random import Random

from agent_audit.records.summary import Rate

SIGNIFICANCE = 0.05
_Z_95 = 1.959963984540054


def wilson(hits: float, total: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    share, weight = hits / total, _Z_95**2 / total
    centre = (share + weight / 2) / (1 + weight)
    reach = _Z_95 * sqrt(share * (1 - share) / total + weight / (4 * total)) / (1 + weight)
    return (0.0 if hits == 0 else centre - reach, 1.0 if hits == total else centre + reach)


def rate(hits: int, total: int) -> Rate:
    if total == 0:
        return Rate(hits=0, total=0, value=None, interval=None)
    return Rate(hits=hits, total=total, value=hits / total, interval=wilson(hits, total))


def percentile(ordered: Sequence[int], percent: int) -> int | None:
    """By nearest rank."""
    return ordered[ceil(percent * len(ordered) / 100) - 1] if ordered else None


def sign_test(wins: int, losses: int) -> float:
    """The two-sided p-value that wins and losses are equally likely."""
    total = wins + losses
    tail, ways = 0, 1
    for count in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (total - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << total))


def fisher_drop(control_passes: int, control_trials: int, passes: int, trials: int) -> float:
    """The one-sided p-value that the second arm passes no less often than the control."""
    all_passes = control_passes + passes
    ways = sum(comb(trials, k) * comb(control_trials, all_passes - k) for k in range(passes + 1))
    return ways / comb(control_trials + trials, all_passes)


def pass_all(passes: int, trials: int, k: int) -> float:
    """pass^k: the chance that k of the trials, drawn without replacement, all pass."""
    return comb(passes, k) / comb(trials, k)


def kappa(both: float, first_only: float, second_only: float, neither: float) -> float | None:
    """Cohen's kappa of two yes/no raters. None when chance alone explains full agreement."""
    spread = (both + first_only) * (first_only + neither) + (both + second_only) * (second_only + neither)
    return 2 * (both * neither - first_only * second_only) / spread if spread else None


def kappa_interval(cells: Sequence[int], draws: int = 4000) -> tuple[float, float]:
    """The central 95% of kappa under a Jeffreys prior on the table. Seeded, so it repeats exactly."""
    dice = Random(0)
    values = sorted(kappa(*(dice.gammavariate(cell + 0.5, 1) for cell in cells)) or 0.0 for _ in range(draws))
    return values[draws // 40], values[-draws // 40 - 1]
