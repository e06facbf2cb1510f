"""Limits, retries and the budget."""

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_audit.concurrency import map_ordered
from agent_audit.models.absent import AbsentModel
from agent_audit.models.budget import Budget
from agent_audit.models.scheduler import CallSpec, Meter, Scheduler
from agent_audit.records.call import CallError, Profile, Reply
from agent_audit.records.trial import Usage

REMOTE = Profile(model="remote")


def ticket(bound_usd=0.0, prefix="", timeout_s=60):
    return CallSpec("trial", prefix, bound_usd, timeout_s, Meter())


CALLS = st.tuples(
    st.floats(0, 1), st.floats(0, 1), st.sampled_from([None, "server", "timeout"]), st.integers(0, 5)
)


@given(st.lists(CALLS, min_size=30, max_size=90), st.floats(0, 20))
def test_spend_never_passes_the_ceiling(calls, ceiling_usd):
    backend, scheduler, billed = AbsentModel(REMOTE), Scheduler(32, Budget(ceiling_usd), first_wait_s=0), []

    async def make(call):
        bound_usd, share, failure, ticks = call

        async def work():
            billed.append(bound_usd * share)
            for _ in range(ticks):
                await anyio.lowlevel.checkpoint()
            if failure:
                raise CallError(failure, "billed, but never told")
            return Reply("", Usage(cost_usd=bound_usd * share))

        try:
            await scheduler.call(backend, ticket(bound_usd), work)
        except CallError as error:
            return error.fault.kind
        return None

    outcomes = anyio.run(map_ordered, make, calls, 90)
    assert sum(billed) <= ceiling_usd + 1e-9
    for (bound_usd, _, failure, _), outcome in zip(calls, outcomes, strict=True):
        assert outcome == failure or (
            outcome == "budget" and scheduler.budget.spent_usd + bound_usd > ceiling_usd
        )


@pytest.mark.anyio
async def test_a_local_model_takes_one_call_at_a_time_by_prefix_and_waiting_is_not_timed(monkeypatch):
    backend, scheduler, events = (
        AbsentModel(Profile(model="local", serial=True)),
        Scheduler(8, Budget(None)),
        [],
    )
    fail_after = anyio.fail_after
    monkeypatch.setattr(anyio, "fail_after", lambda seconds: (events.append("clock"), fail_after(seconds))[1])

    async def make(prefix):
        async def work():
            await anyio.wait_all_tasks_blocked()
            events.append(prefix)
            return Reply("", Usage())

        await scheduler.call(backend, ticket(prefix=prefix), work)

    await map_ordered(make, "ababab")
    assert events == [event for prefix in "aaabbb" for event in ("clock", prefix)]


@pytest.mark.anyio
async def test_a_rate_limit_is_waited_out_and_narrows_the_lane(monkeypatch):
    backend, scheduler = AbsentModel(REMOTE), Scheduler(8, Budget(None), first_wait_s=0, patience_s=0)
    waits, open_now, peaks = [], [], []
    sleep = anyio.sleep
    monkeypatch.setattr(anyio, "sleep", lambda seconds: (waits.append(seconds), sleep(seconds))[1])

    async def work():
        if not waits:
            raise CallError("rate_limit", "slow down", retry_after_s=0.05)
        open_now.append(1)
        peaks.append(len(open_now))
        await sleep(0.01)
        open_now.pop()
        return Reply("", Usage())

    await scheduler.call(backend, ticket(), work)
    await map_ordered(lambda _: scheduler.call(backend, ticket(), work), range(5))
    assert (waits[0], max(peaks)) == (0.05, 4)
