"""However the tests' calls interleave, the same ones get the allowance, and it is never overspent."""

import random

import anyio
import pytest

from agent_audit.changes.allowance import Allowance, OutOfCallsError


async def deal(needs, calls, dice):
    def make(steps):
        async def run(share):
            spent = 0
            try:
                await share.reserve(14, patient=len(steps) % 2 == 0)
                for step in steps:
                    for _ in range(dice.randrange(5)):
                        await anyio.lowlevel.checkpoint()
                    await share.spend(step)
                    spent += step
            except OutOfCallsError:
                return spent, False
            return spent, True

        return run

    return await Allowance(calls).share([make(steps) for steps in needs])


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(30))
async def test_timing_changes_nothing(seed):
    dice = random.Random(seed)
    needs = [
        [dice.randrange(1, 9) for _ in range(dice.randrange(1, 5))] for _ in range(dice.randrange(1, 20))
    ]
    first, second = [await deal(needs, 100, random.Random(timing)) for timing in (1, 2)]
    assert first == second and sum(spent for spent, _ in first) <= 100
    assert first[0][0] > 0
    assert all(done for _, done in await deal(needs, float("inf"), dice))
