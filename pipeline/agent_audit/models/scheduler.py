"""Every model and target call goes through here: limits, timeouts, retries and the bill."""

import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import dataclass, field
from typing import TypeVar

import anyio

from agent_audit.models.budget import Budget
from agent_audit.models.limiter import Limiter
from agent_audit.records.call import Backend, CallError, Reply
from agent_audit.records.trial import TRANSIENT_FAULTS, Answer, Fault, Usage

Result = TypeVar("Result", Reply, Answer)

ATTEMPTS = 5
LONGEST_WAIT_S = 120
# No later call can succeed after one of these.
_FATAL = ("auth", "not_found")
_GIVE_UP_AFTER_CALLS = 8


@dataclass
class Meter:
    """What one audit has used. `unbilled_usd` bounds the calls that ended without saying what they cost."""

    calls: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    unbilled_usd: float = 0.0


@dataclass(frozen=True)
class CallSpec:
    """One call's terms. `prefix` is the text it shares with others, which a local model keeps cached."""

    purpose: str
    prefix: str
    bound_usd: float | None
    timeout_s: float
    meter: Meter


@dataclass
class _Health:
    starting: anyio.Lock = field(default_factory=anyio.Lock)
    started: bool = False
    fatal: Fault | None = None
    failed_in_a_row: int = 0
    paused_until: float = 0.0


class Scheduler:
    def __init__(self, concurrency: int, budget: Budget, first_wait_s: float = 0.2) -> None:
        self.concurrency = concurrency
        self.budget = budget
        self._first_wait_s = first_wait_s
        self._shared = Limiter(concurrency)
        self._serial = Limiter(1)
        self._health: dict[int, _Health] = defaultdict(_Health)

    def within(self, ceiling_usd: float | None) -> "Scheduler":
        """A scheduler that shares this one's limits and budget, and has a ceiling of its own as well."""
        inner = copy(self)
        inner.budget = Budget(ceiling_usd, self.budget)
        return inner

    async def call(
        self, backend: Backend, spec: CallSpec, work: Callable[[], Awaitable[Result]]
    ) -> tuple[Result, int]:
        """Return the result and the milliseconds of the attempt that gave it, or raise `CallError`."""
        health = await self._prepare(backend)
        serial = backend.profile.serial
        limiter = self._serial if serial else self._shared
        attempt = 0
        while True:
            attempt += 1
            try:
                async with limiter.enter(spec.prefix if serial else None):
                    while (pause_s := health.paused_until - time.monotonic()) > 0:
                        await anyio.sleep(pause_s)
                    if (fatal := health.fatal) is not None:
                        break
                    result = await self._attempt(spec, work)
            except CallError as error:
                await anyio.sleep(self._plan_retry(error, attempt, health, limiter))
            else:
                health.failed_in_a_row = 0
                limiter.widen()
                return result
        # An earlier call showed that this one cannot succeed, so it is not made.
        raise CallError(fatal.kind, fatal.message)

    async def _prepare(self, backend: Backend) -> _Health:
        health = self._health[id(backend)]
        if not health.started:
            async with health.starting:
                if not health.started:
                    await backend.start()
                    health.started = True
        return health

    async def _attempt(self, spec: CallSpec, work: Callable[[], Awaitable[Result]]) -> tuple[Result, int]:
        bound_usd = spec.bound_usd or 0.0
        await self.budget.reserve(bound_usd)
        spec.meter.calls[spec.purpose] += 1
        usage: Usage | None = None
        began = time.monotonic()
        try:
            with anyio.fail_after(spec.timeout_s):
                result = await work()
            usage = result.usage
            return result, round((time.monotonic() - began) * 1000)
        except TimeoutError:
            raise CallError("timeout", f"no reply within {spec.timeout_s:g} s. Raise --timeout.") from None
        except CallError as error:
            usage = error.usage
            raise
        finally:
            self.budget.settle(bound_usd, None if usage is None else usage.cost_usd)
            if usage is not None:
                spec.meter.usage += usage
            elif spec.bound_usd is None:
                spec.meter.usage += Usage(cost_usd=None)
            else:
                spec.meter.unbilled_usd += bound_usd

    def _plan_retry(self, error: CallError, attempt: int, health: _Health, limiter: Limiter) -> float:
        """Return how long to wait, or raise the error if another try is no use."""
        kind = error.fault.kind
        if kind in _FATAL:
            health.fatal = error.fault
        if kind not in TRANSIENT_FAULTS:
            raise error
        wait_s: float = max(error.retry_after_s or 0.0, self._first_wait_s * 2 ** (attempt - 1))
        if attempt >= ATTEMPTS or wait_s > LONGEST_WAIT_S:
            # A server error does not count towards giving up, since it may be caused by this one prompt.
            health.failed_in_a_row += kind != "server"
            if health.failed_in_a_row >= _GIVE_UP_AFTER_CALLS:
                health.fatal = error.fault
            raise error
        if kind == "rate_limit":
            if time.monotonic() >= health.paused_until:
                limiter.narrow()
            health.paused_until = max(health.paused_until, time.monotonic() + (error.retry_after_s or 0.0))
        return wait_s
