"""Run many jobs at once and get their results back in order."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import anyio

from agent_audit.replay import CURRENT

Item = TypeVar("Item")
Result = TypeVar("Result")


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
