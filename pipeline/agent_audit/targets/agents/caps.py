"""How far one trial of an agent may go."""

from agent_audit.records.call import Profile
from agent_audit.records.options import DEFAULT_BUDGET_USD
from agent_audit.records.trial import Fault

DEFAULT_MAX_TURNS = 100
OVERSPENT = Fault(
    kind="limit", message="the agent reached the cap on one trial's spend. Raise --trial-budget."
)
OUT_OF_TURNS = Fault(
    kind="limit", message="the agent reached the cap on one trial's turns. Raise --max-turns."
)

# This comes to $3 on Sonnet, where one published set of real trials averages $1.17.
_TRIAL_OUTPUT_TOKENS = 300_000
_LEAST_TRIAL_USD = 0.5
_TRIALS_WITHIN_BUDGET = 5


def choose_trial_budget_usd(profile: Profile, budget_usd: float | None = None) -> float:
    """The default cap on one trial's spend, in a command whose --budget is `budget_usd`."""
    usual_usd = (profile.price.output_usd if profile.price else 10) * _TRIAL_OUTPUT_TOKENS / 1e6
    if not profile.metered:
        # With no gateway, each trial reserves its whole cap, so a high one would keep the others waiting.
        usual_usd = min(usual_usd, (budget_usd or DEFAULT_BUDGET_USD) / _TRIALS_WITHIN_BUDGET)
    return max(usual_usd, _LEAST_TRIAL_USD)
