"""Every model and target call goes through here: limits, timeouts, retries and the bill."""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TypeVar

import anyio

from agent_audit.models.budget import Budget, CallCap
from agent_audit.models.endpoint import OverloadError
from agent_audit.models.limiter import Limiter
from agent_audit.records.call import Backend, CallError, Profile, Purse, Reply
from agent_audit.records.trial import TRANSIENT_FAULTS, Answer, Fault, Usage

Result = TypeVar("Result", Reply, Answer)
Outcome = TypeVar("Outcome")

ATTEMPTS = 5
LONGEST_WAIT_S = 120
# An overloaded server is tried until the waits add up to this.
PATIENCE_S = 60.0
_MOST_ATTEMPTS = 100
_LONGEST_BACKOFF_S = 20
_JITTER = 0.25
# No later call can succeed after one of these.
_FATAL = ("auth", "not_found", "quota")
_GIVE_UP_AFTER_CALLS = 8


@dataclass
class Meter:
    """What one audit has used. `unbilled_usd` bounds the calls that ended without saying what they cost.

    `record` is told of each change in the dollars held for calls, and of the dollars paid.
    """

    calls: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    unbilled_usd: float = 0.0
    record: Callable[[float, float], None] | None = None


@dataclass(frozen=True)
class _RecordedPurse:
    """What is held is recorded before the call, since a call that a kill interrupts is billed all the same."""

    budget: Budget
    record: Callable[[float, float], None]

    async def reserve(self, bound_usd: float) -> None:
        await self.budget.reserve(bound_usd)
        try:
            if bound_usd:
                self.record(bound_usd, 0.0)
        except BaseException:
            self.budget.settle(bound_usd, 0.0)
            raise

    def settle(self, bound_usd: float, cost_usd: float | None) -> None:
        self.budget.settle(bound_usd, cost_usd)
        if cost_usd is not None and (bound_usd or cost_usd):
            self.record(-bound_usd, cost_usd)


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
    def __init__(
        self, concurrency: int, budget: Budget, first_wait_s: float = 0.2, patience_s: float = PATIENCE_S
    ) -> None:
        self.concurrency = concurrency
        self.budget = budget
        self.call_cap = CallCap()
        self._first_wait_s = first_wait_s
        self._patience_s = patience_s
        self._shared = Limiter(concurrency)
        self._serial = Limiter(1)
        self._health: dict[int, _Health] = defaultdict(_Health)

    def within(self, ceiling_usd: float | None, spent_usd: float = 0.0) -> "Scheduler":
        """A scheduler that shares this one's limits and budget, and has a ceiling of its own as well."""
        inner = copy(self)
        inner.budget = Budget(ceiling_usd, self.budget)
        inner.budget.spent_usd = spent_usd
        return inner

    def inside(self, trial: Profile) -> "Scheduler":
        """For calls that a running trial waits for. They take its place, and do not queue behind its money."""
        inner = copy(self)
        if trial.serial:
            inner._serial = Limiter(1)
        inner._shared = Limiter(1)
        inner.budget = self.budget if trial.metered else Budget(None, self.budget, ahead=True)
        return inner

    def purse(self, meter: Meter) -> Purse:
        return self.budget if meter.record is None else _RecordedPurse(self.budget, meter.record)

    def _afford(self, profile: Profile, tokens: int) -> int:
        """Lower an output cap that the user did not set, so that reserving for it does not starve other calls."""
        least, ceiling_usd = profile.least_output_tokens, self.budget.ceiling_usd
        if least is None or ceiling_usd is None or profile.price is None or not profile.price.output_usd:
            return tokens
        share_usd = (ceiling_usd - self.budget.spent_usd) / (2 * self.concurrency)
        return int(min(tokens, max(least, share_usd * 1e6 / profile.price.output_usd)))

    async def within_means(
        self, profile: Profile, tokens: int, attempt: Callable[[int], Awaitable[Outcome]]
    ) -> Outcome:
        """Make a call with an output cap of up to `tokens`. The budget may shrink while it waits its turn."""
        cap = self._afford(profile, tokens)
        while True:
            try:
                return await attempt(cap)
            except CallError as error:
                if error.fault.kind != "budget" or cap == (cap := self._afford(profile, cap)):
                    raise

    async def call(
        self, backend: Backend, spec: CallSpec, work: Callable[[], Awaitable[Result]]
    ) -> tuple[Result, int]:
        """Return the result and the milliseconds of the attempt that gave it, or raise `CallError`."""
        health = await self._prepare(backend)
        serial = backend.profile.serial
        limiter = self._serial if serial else self._shared
        if backend.profile.in_rounds:
            # The call only waits for the host, so it takes no other's place and has no deadline.
            limiter, spec = Limiter(1), replace(spec, timeout_s=math.inf)
        attempt, waited_s = 0, 0.0
        while True:
            attempt += 1
            try:
                async with limiter.enter(spec.prefix if serial else None):
                    while (pause_s := health.paused_until - time.monotonic()) > 0:
                        await anyio.sleep(pause_s)
                    if (fatal := health.fatal) is not None:
                        break
                    result = await self._attempt(spec, work, backend.profile.metered)
            except CallError as error:
                wait_s = self._plan_retry(error, attempt, waited_s, health, limiter)
                waited_s += wait_s
                await anyio.sleep(wait_s)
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

    async def _attempt(
        self, spec: CallSpec, work: Callable[[], Awaitable[Result]], metered: bool
    ) -> tuple[Result, int]:
        bound_usd, purse = spec.bound_usd or 0.0, self.purse(spec.meter)
        if spec.bound_usd is None:
            self.call_cap.count()
        if not metered:
            await purse.reserve(bound_usd)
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
            if not metered:
                purse.settle(bound_usd, None if usage is None else usage.cost_usd)
            if usage is not None:
                spec.meter.usage += usage
            elif spec.bound_usd is None:
                spec.meter.usage += Usage(cost_usd=None)
            else:
                spec.meter.unbilled_usd += bound_usd

    def _plan_retry(
        self, error: CallError, attempt: int, waited_s: float, health: _Health, limiter: Limiter
    ) -> float:
        """Return how long to wait, or raise the error if another try is no use."""
        kind = error.fault.kind
        if kind in _FATAL:
            health.fatal = error.fault
        if kind not in TRANSIENT_FAULTS:
            raise error
        overloaded = kind == "rate_limit" or isinstance(error, OverloadError)
        backoff_s: float = min(self._first_wait_s * 2 ** (attempt - 1), _LONGEST_BACKOFF_S)
        # Without jitter, calls that failed together would all come back together.
        wait_s = max(error.retry_after_s or 0.0, backoff_s * (1 + _JITTER * random.random()))
        patient = overloaded and waited_s < self._patience_s and attempt < _MOST_ATTEMPTS
        if wait_s > LONGEST_WAIT_S:
            message = f"{error} It asks for a wait of {wait_s:,.0f} s. Add --resume after that."
            error = CallError(kind, message, usage=error.usage)
            health.fatal = error.fault
            raise error
        if attempt >= ATTEMPTS and not patient:
            # Another server error does not count towards giving up, since it may be caused by this one prompt.
            health.failed_in_a_row += overloaded or kind != "server"
            if health.failed_in_a_row >= _GIVE_UP_AFTER_CALLS:
                health.fatal = error.fault
            raise error
        if overloaded:
            if time.monotonic() >= health.paused_until:
                limiter.narrow()
            health.paused_until = max(health.paused_until, time.monotonic() + (error.retry_after_s or 0.0))
        return wait_s
