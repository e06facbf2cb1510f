"""A budget cannot hold a model whose price is unknown, so its calls are capped instead."""

from agent_audit.models.endpoint import is_loopback
from agent_audit.records.call import Profile
from agent_audit.targets.select import Backends

# At a cent or two a call, this is about the default budget.
USUAL_CALL_CAP = 1000
# Room for the trials that confirm failures.
_TIMES_THE_ESTIMATE = 10


def list_unpriced(backends: Backends) -> list[Profile]:
    profiles = (one.profile for one in (backends.target, backends.writer, backends.judge))
    return [one for one in profiles if one.price is None and not (one.flat_price or one.in_rounds)]


def is_remote(unpriced: list[Profile]) -> bool:
    return any(not is_loopback(profile.endpoint or "") for profile in unpriced)


def choose_call_cap(backends: Backends, expected_calls: int) -> int | None:
    """None if every price is known. A server on this machine is probably free, so it may do a job of any size."""
    if not (unpriced := list_unpriced(backends)):
        return None
    return max(USUAL_CALL_CAP, 0 if is_remote(unpriced) else _TIMES_THE_ESTIMATE * expected_calls)


def describe_call_cap(backends: Backends, cap: int) -> str:
    models = " and ".join(dict.fromkeys(profile.model for profile in list_unpriced(backends)))
    return (
        f"The price of {models} is not known, so the cap is {cap:,} calls. "
        "For a budget instead, give --price IN OUT, or --price 0 0 if it is free."
    )
