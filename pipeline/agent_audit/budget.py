"""A spending ceiling that holds under concurrency."""

import anyio

from agent_audit.records.call import CallError
from agent_audit.records.trial import Usage


class Budget:
    """Reserve an upper bound before each call, and settle it afterwards. None means no ceiling."""

    def __init__(self, ceiling_usd: float | None) -> None:
        self.ceiling_usd = ceiling_usd
        self.spent_usd = 0.0
        self._held: list[float] = []
        self._settled: anyio.Event | None = None

    async def reserve(self, bound_usd: float) -> None:
        """Wait while calls in flight may still give money back; refuse once the call can never fit."""
        while self.ceiling_usd is not None and bound_usd > 0:
            left_usd = self.ceiling_usd - self.spent_usd + 1e-12
            if bound_usd > left_usd:
                raise CallError(
                    "budget",
                    f"refused: the call could cost ${bound_usd:.4f}, and ${max(left_usd, 0):.4f} of the "
                    f"${self.ceiling_usd:g} budget is left. Raise --budget and add --resume.",
                    usage=Usage(),
                )
            if bound_usd + sum(self._held) <= left_usd:
                break
            self._settled = self._settled or anyio.Event()
            await self._settled.wait()
        self._held.append(bound_usd)

    def settle(self, bound_usd: float, cost_usd: float | None) -> None:
        """A call that ended without a bill is taken to have cost its bound."""
        self._held.remove(bound_usd)
        self.spent_usd += bound_usd if cost_usd is None else cost_usd
        if self._settled is not None:
            self._settled.set()
            self._settled = None
