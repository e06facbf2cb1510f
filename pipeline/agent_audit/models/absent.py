"""A placeholder for a model that is not needed, such as the target when a saved run is graded again."""

from dataclasses import dataclass

from agent_audit.records.call import CallError, Job, NoSetup, Profile, Reply, Request
from agent_audit.records.trial import Answer, Usage


@dataclass
class Unused(NoSetup):
    """A `Target` and a `Model` that has a profile, and refuses every call."""

    profile: Profile

    def bound_usd(self, job: Job) -> float:
        return 0.0

    async def run(self, job: Job) -> Answer:
        raise self._refusal()

    async def complete(self, request: Request) -> Reply:
        raise self._refusal()

    def _refusal(self) -> CallError:
        return CallError("setup", f"{self.profile.model} is not in use. Name it with --judge.", usage=Usage())
