"""A concurrency limit that shrinks after a rate limit, and runs calls with the same cached prefix together."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class Limiter:
    def __init__(self, width: int) -> None:
        self._full_width = self.width = width
        self._active = 0
        self._successes = 0
        self._waiting: deque[tuple[str | None, anyio.Event]] = deque()

    @asynccontextmanager
    async def enter(self, prefix: str | None = None) -> AsyncIterator[None]:
        """Hold a place. On leaving, a waiter with the same `prefix` goes ahead of the others."""
        admitted = anyio.Event()
        self._waiting.append((prefix, admitted))
        self._admit(None)
        try:
            if not admitted.is_set():
                await admitted.wait()
            yield
        finally:
            if admitted.is_set():
                self._active -= 1
                self._admit(prefix)
            else:
                self._waiting.remove((prefix, admitted))

    def narrow(self) -> None:
        self.width = max(1, self.width // 2)
        self._successes = 0

    def widen(self) -> None:
        """Count a success. After `width` of them the limit grows by one, up to its first value."""
        self._successes += 1
        if self.width < self._full_width and self._successes >= self.width:
            self.width += 1
            self._successes = 0

    def _admit(self, prefix: str | None) -> None:
        while self._waiting and self._active < self.width:
            same = (waiter for waiter in self._waiting if waiter[0] == prefix)
            waiter = self._waiting[0] if prefix is None else next(same, self._waiting[0])
            self._waiting.remove(waiter)
            self._active += 1
            waiter[1].set()
