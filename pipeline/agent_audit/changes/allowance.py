"""Share a fixed number of calls among tests that run at once, so that the same tests get them in every run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import anyio

from agent_audit.concurrency import map_ordered

Result = TypeVar("Result")
# Kept out of the first deal, for a test that needs more than its usual share to decide.
_SPARE_CALLS = 12


class OutOfCallsError(Exception):
    """The allowance has no room for a test's next step."""


@dataclass
class _Request:
    calls: int
    answer: Literal["granted", "refused", "later"] = "later"
    answered: anyio.Event = field(default_factory=anyio.Event)


class Allowance:
    """Calls are dealt only when every test is waiting or done, and then by rank, so timing plays no part."""

    def __init__(self, calls: float) -> None:
        self._left, self._deals, self._busy = calls, 0, 0
        self._waiting: dict[int, _Request] = {}

    async def share(self, tests: Sequence[Callable[["Share"], Awaitable[Result]]]) -> list[Result]:
        """The first test has the first claim."""

        async def run(rank: int) -> Result:
            share = Share(self, rank)
            result = await tests[rank](share)
            self._left += share.held
            self._pause()
            return result

        self._busy = len(tests)
        return await map_ordered(run, range(len(tests)), len(tests))

    async def ask(self, rank: int, calls: int, *, patient: bool) -> bool:
        """Unless it is `patient`, a request that misses the first deal is refused: a late start delays the run."""
        answer = "later"
        while answer == "later" and (patient or not self._deals):
            request = self._waiting[rank] = _Request(calls)
            self._pause()
            await request.answered.wait()
            answer = request.answer
        return answer == "granted"

    def _pause(self) -> None:
        self._busy -= 1
        if self._busy or not self._waiting:
            return
        waiting, self._waiting = [self._waiting[rank] for rank in sorted(self._waiting)], {}
        spare, is_running, is_blocked = 0 if self._deals else _SPARE_CALLS, False, False
        for request in waiting:
            if not is_blocked and request.calls + spare * is_running <= self._left:
                self._left -= request.calls
                request.answer, is_running = "granted", True
            elif is_running:
                # Those that run may hand some calls back, and none of lower rank may take them first.
                is_blocked = True
            else:
                request.answer = "refused"
            request.answered.set()
        self._deals, self._busy = self._deals + 1, len(waiting)


@dataclass
class Share:
    """One test's part of the allowance. What it still holds when it ends goes back."""

    allowance: Allowance
    rank: int
    held: int = 0

    async def reserve(self, calls: int, *, patient: bool = True) -> None:
        """Raises `OutOfCallsError`."""
        if calls > self.held:
            if not await self.allowance.ask(self.rank, calls - self.held, patient=patient):
                raise OutOfCallsError
            self.held = calls

    async def spend(self, calls: int) -> None:
        """A call counts even if the cache then saves it. Raises `OutOfCallsError`."""
        await self.reserve(calls)
        self.held -= calls
