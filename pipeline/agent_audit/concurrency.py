"""Run many jobs at once and get their results back in order."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

import anyio

from agent_audit.replay import CURRENT

Item = TypeVar("Item")
Result = TypeVar("Result")

# The process is idle if it computes for less than this share of such a pause.
_PAUSE_S, _IDLE_SHARE = 0.004, 0.25


async def map_ordered(
    work: Callable[[Item], Awaitable[Result]], items: Sequence[Item], limit: int = 64
) -> list[Result]:
    """At most `limit` items are in hand at once. The first exception cancels the rest and is raised bare.

    In a replay all are in hand, since one that waited for a place would cost the host another round.
    """
    if len(items) == 1:
        return [await work(items[0])]
    results: dict[int, Result] = {}
    queue = enumerate(items)

    async def drain() -> None:
        for index, item in queue:
            results[index] = await work(item)

    try:
        async with anyio.create_task_group() as group:
            for _ in range(len(items) if CURRENT.get() else min(limit, len(items))):
                group.start_soon(drain)
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__
    return [results[index] for index in range(len(items))]


async def both(
    first: Callable[[], Awaitable[Item]], second: Callable[[], Awaitable[Result]]
) -> tuple[Item, Result]:
    """Do two different jobs at once."""
    jobs: list[Callable[[], Awaitable[Any]]] = [first, second]
    one, other = await map_ordered(lambda job: job(), jobs)
    return one, other


async def with_spare_time(work: Callable[[], Awaitable[Result]], steps: Iterator[object]) -> Result:
    """Do the work, and take one of the `steps` whenever it only waits. Those left at its end are not taken."""
    if CURRENT.get():
        # A replay must repeat the last one exactly, so nothing in it may go by the clock.
        return await work()
    spare = anyio.CancelScope()

    async def do_work() -> Result:
        try:
            return await work()
        finally:
            spare.cancel()

    async def take_steps() -> None:
        with spare:
            await _wait_until_idle()
            for _ in steps:
                await _wait_until_idle()

    result, _ = await both(do_work, take_steps)
    return result


async def _wait_until_idle() -> None:
    while True:
        before_s = time.process_time()
        await anyio.sleep(_PAUSE_S)
        if time.process_time() - before_s < _PAUSE_S * _IDLE_SHARE:
            return
