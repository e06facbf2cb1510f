"""What one trial has spent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from agent_audit.records.call import Purse
from agent_audit.records.trial import Usage


@dataclass
class Charge:
    """`usage` is None while a request may have been billed for an amount that is not known."""

    usage: Usage | None = field(default_factory=Usage)


@dataclass
class Account:
    """`usage` sums the bills that came, and only those count towards the cap.

    A request with no bill, such as one that an overload broke off, is held against the run's budget at its bound.
    """

    cap_usd: float
    budget: Purse | None = None
    usage: Usage = field(default_factory=Usage)
    billed_usd: float = 0.0
    unbilled: int = 0

    @property
    def spent(self) -> bool:
        return self.billed_usd >= self.cap_usd

    @asynccontextmanager
    async def pay(self, bound_usd: float | None) -> AsyncIterator[Charge]:
        """Reserve the bound from the run's budget, and settle the charge at the end. Raises `CallError`."""
        bound_usd = bound_usd or 0.0
        if self.budget is not None:
            await self.budget.reserve(bound_usd)
        charge = Charge()
        try:
            yield charge
        finally:
            cost_usd = charge.usage.cost_usd if charge.usage else None
            self.usage += charge.usage or Usage()
            self.unbilled += charge.usage is None and bound_usd > 0
            self.billed_usd += cost_usd or 0.0
            if self.budget is not None:
                self.budget.settle(bound_usd, cost_usd)
