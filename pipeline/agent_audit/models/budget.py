"""A spending ceiling that holds under concurrency."""

from dataclasses import dataclass

import anyio

from agent_audit.records.call import CallError
from agent_audit.records.trial import Usage


class Budget:
    """Reserve an upper bound before each call, and settle it afterwards.

    None means no ceiling. A budget `within` another has to keep to both. While `refusal` is set, it is the
    answer to every paid call. One that goes `ahead` does not wait for the money that the other has set aside.
    """

    def __init__(
        self, ceiling_usd: float | None, within: "Budget | None" = None, *, ahead: bool = False
    ) -> None:
        self.ceiling_usd = ceiling_usd
        self.spent_usd = 0.0
        self.refusal: str | None = None
        self._within = within
        self._ahead = ahead
        self._held: list[float] = []
        self._settled: anyio.Event | None = None

    async def reserve(self, bound_usd: float, *, ahead: bool = False) -> None:
        """Wait while calls in flight may still give money back; refuse once the call can never fit."""
        while self.ceiling_usd is not None and bound_usd > 0:
            left_usd = self.ceiling_usd - self.spent_usd + 1e-12
            if self.refusal or bound_usd > left_usd:
                why = self.refusal or (
                    f"the call could cost ${bound_usd:.4f}, and ${max(left_usd, 0):.4f} of the "
                    f"${self.ceiling_usd:g} budget is left. Raise the budget. A run then goes on with --resume."
                )
                raise CallError("budget", f"refused: {why}", usage=Usage())
            if ahead or bound_usd + sum(self._held) <= left_usd:
                break
            self._settled = self._settled or anyio.Event()
            await self._settled.wait()
        self._held.append(bound_usd)
        if self._within is not None:
            try:
                await self._within.reserve(bound_usd, ahead=ahead or self._ahead)
            except BaseException:
                self._release(bound_usd)
                raise

    def settle(self, bound_usd: float, cost_usd: float | None) -> None:
        """A call that ended without a bill is taken to have cost its bound."""
        self.spent_usd += bound_usd if cost_usd is None else cost_usd
        self._release(bound_usd)
        if self._within is not None:
            self._within.settle(bound_usd, cost_usd)

    def _release(self, bound_usd: float) -> None:
        self._held.remove(bound_usd)
        if self._settled is not None:
            self._settled.set()
            self._settled = None


@dataclass
class CallCap:
    """Counts the calls whose price is unknown. With `most` at None, it only counts."""

    most: int | None = None
    made: int = 0

    def count(self) -> None:
        if self.most is not None and self.made >= self.most:
            why = f"a model of unknown price is held to {self.most:,} calls. Give --price IN OUT, and try again."
            raise CallError("budget", f"refused: {why}", usage=Usage())
        self.made += 1
