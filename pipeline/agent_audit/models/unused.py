"""Stands where a model was, when a saved run is graded again and that model is not needed."""

from dataclasses import dataclass

from agent_audit.records.call import CallError, Job, Profile, Reply, Request
from agent_audit.records.trial import Answer, Usage


@dataclass(frozen=True)
class Unused:
    """A `Target` and a `Model` that has a profile, and refuses every call."""

    profile: Profile

    async def start(self) -> None:
        """There is nothing to prepare."""

    async def close(self) -> None:
        """There is nothing to release."""

    def bound_usd(self, job: Job) -> float:
        return 0.0

    async def run(self, job: Job) -> Answer:
        raise self._refusal()

    async def complete(self, request: Request) -> Reply:
        raise self._refusal()

    def _refusal(self) -> CallError:
        return CallError("setup", f"{self.profile.model} is not in use. Name it with --judge.", usage=Usage())
