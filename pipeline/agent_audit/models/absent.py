"""What stands for the model of a command that needs none, as when code decides every assertion."""

from dataclasses import dataclass

from agent_audit.records.call import CallError, NoSetup, Profile, Reply, Request
from agent_audit.records.trial import Usage


@dataclass
class AbsentModel(NoSetup):
    profile: Profile

    async def complete(self, request: Request) -> Reply:
        raise CallError("setup", "no model was chosen for this. Name one with --judge.", usage=Usage())
