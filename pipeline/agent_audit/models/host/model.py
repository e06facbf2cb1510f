"""The host as a `Model`, and the wrapper for any other model that works beside it."""

from dataclasses import dataclass

from agent_audit.errors import AuditError
from agent_audit.models.host.rounds import CURRENT, Rounds
from agent_audit.records.call import CallError, Model, NoSetup, Profile, Reply, Request

PROFILE = Profile(
    model="host",
    in_rounds=True,
    notes=(
        "The trials were answered by your agent's subagents, with no sandbox. The model and the cost are "
        "unknown, and the baseline may have known of the skill.",
    ),
)


@dataclass
class HostModel(NoSetup):
    """`role` is what its requests are listed as, unless they are for the simulated user."""

    role: str
    profile: Profile

    async def complete(self, request: Request) -> Reply:
        role = "user" if request.purpose.startswith("user") else self.role
        entry = await _find_rounds().ask_host(role, request)
        if entry.problem is not None:
            raise CallError(
                "unreadable", f"the host was asked twice, and {entry.problem}.", usage=entry.usage
            )
        return Reply(entry.text, entry.usage)


class BesideHost:
    """Every round starts the command again. This model is paid once, and says the same in each."""

    def __init__(self, model: Model) -> None:
        self.profile = model.profile
        self.start, self.close = model.start, model.close
        self._model = model

    async def complete(self, request: Request) -> Reply:
        return await _find_rounds().ask_once(self.profile.model, request, self._model.complete)


def _find_rounds() -> Rounds:
    if (rounds := CURRENT.get()) is None:
        raise AuditError("The host cannot be one of several targets. Run it alone, with --model host.")
    return rounds
