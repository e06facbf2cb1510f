"""Sum up the scores that a rubric gave."""

from collections.abc import Sequence
from statistics import fmean

from agent_audit.records.rubric import RubricSummary, Scorecard


def summarise_scores(cards: Sequence[Scorecard]) -> RubricSummary | None:
    """The cards share one rubric. Those with a fault are counted, and left out of every mean."""
    if not cards:
        return None
    means = [card.mean for card in cards if card.mean is not None]
    scores = [one for card in cards for one in card.criteria]
    return RubricSummary(
        rubric=cards[0].rubric,
        pass_threshold=cards[0].pass_threshold,
        judge_runs=cards[0].judge_runs,
        criteria={
            name: fmean(one.mean for one in scores if one.name == name)
            for name in dict.fromkeys(one.name for one in scores)
        },
        mean=fmean(means) if means else None,
        spread=(min(means), max(means)) if means else None,
        judge_spread=max((one.spread for one in scores if one.spread is not None), default=None),
        scored=len(means),
        errored=len(cards) - len(means),
    )
