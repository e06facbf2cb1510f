"""Hold a target to the cost bound that it declared."""

from agent_audit.records.call import Job, Target
from agent_audit.records.trial import Answer, Fault

_ROUNDING_USD = 1e-9


class HeldToBound:
    """Once a call costs more than its bound, no further call is made, since the budget relies on bounds."""

    def __init__(self, target: Target, remedy: str) -> None:
        self._target = target
        self._remedy = remedy
        self.profile = target.profile
        self._breach: str | None = None
        self.start, self.close, self.bound_usd = target.start, target.close, target.bound_usd

    async def run(self, job: Job) -> Answer:
        if self._breach is not None:
            message = f"cost bound broken: not run, since an earlier call {self._breach}"
            return Answer(fault=Fault(kind="over_bound", message=message))
        answer = await self._target.run(job)
        bound_usd, cost_usd = self.bound_usd(job), answer.usage.cost_usd
        if bound_usd is None or cost_usd is None or cost_usd <= bound_usd + _ROUNDING_USD:
            return answer
        self._breach = f"cost ${cost_usd:g}, and ${bound_usd:g} was set aside for it. {self._remedy}"
        fault = Fault(kind="over_bound", message=f"cost bound broken: the call {self._breach}")
        return Answer(partial=answer.output or answer.partial, usage=answer.usage, fault=fault)
