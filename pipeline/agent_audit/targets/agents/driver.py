"""What the agent runner asks of the driver of one agent program."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from agent_audit.models.endpoint import Access
from agent_audit.records.call import Image, Profile
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Fault, Usage
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.targets.agents.transcript import Transcript

Turn = tuple[Sequence[str], Sequence[Image]]


@dataclass(frozen=True)
class AgentTask:
    """One conversation. Take each of `turns` only once the one before it has been answered.

    `system` replaces the program's own prompt. `installed` comes from `install_skills`. `is_done` is asked
    after each message, and ends the conversation early without a fault.
    """

    turns: Iterable[Turn]
    deadline: float
    budget_usd: float
    max_turns: int
    system: str | None = None
    mcp: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    installed: Mapping[str, Skill] = field(default_factory=dict)
    is_done: Callable[[], bool] = lambda: False


class Driver(Protocol):
    """`profile` is the program's without a shell. `skill_variable` tells commands where the skill is."""

    profile: Profile
    access: Access
    skill_variable: str

    async def start(self) -> None:
        """Do slow preparation. It may be called twice."""

    async def converse(
        self, task: AgentTask, transcript: Transcript, sandbox: Sandbox | None
    ) -> tuple[Usage, Fault | None]:
        """Run the program in the transcript's folder, fill the transcript, and leave no process running.

        Without a sandbox the agent gets no shell. Raises `CallError` if the model's API failed.
        """

    def install_skills(self, skills: Sequence[Skill], folder: TrialFolder) -> dict[str, Skill]:
        """Put the skills where the program finds them. Returns them by the names that it shows the agent."""

    def list_used_skills(self, transcript: Transcript, installed: Mapping[str, Skill]) -> list[str]:
        """The own name of each installed skill that the agent has chosen, once."""
