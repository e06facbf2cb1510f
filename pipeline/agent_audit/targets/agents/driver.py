"""What the agent runner asks of the driver of one agent program, and what the drivers share."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agent_audit.models.select import Route
from agent_audit.records.call import Image, Profile
from agent_audit.records.plugin import Plugin
from agent_audit.records.services import StandIns
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Fault, Usage
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.skill_tree import write_skill
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.gateway.dialects import Dialect
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.text.phrases import slug

if TYPE_CHECKING:
    from agent_audit.targets.agents.gateway.server import Gateway

Turn = tuple[Sequence[str], Sequence[Image]]

ENDINGS: Mapping[str | None, Fault] = {
    "timeout": Fault(kind="timeout", message="the agent did not finish in time. Raise --timeout."),
    "refusal": Fault(kind="refusal", message="the model refused the request"),
    "truncated": Fault(kind="truncated", message="the reply was cut at the token limit. Raise --max-tokens."),
    "empty": Fault(kind="empty", message="the agent ended its turn without a reply"),
}
_NEVER_GIVEN = ("WebFetch", "WebSearch", "NotebookEdit", "EnterPlanMode", "ExitPlanMode")


async def _say_nothing(questions: int) -> Sequence[str]:
    return ()


@dataclass(frozen=True)
class AgentTask:
    """One conversation. After the `opening`, `answer` gives what the user says to all that is in the transcript.

    That is an answer to each of so many questions in a form, or with 0 one message. It is empty at the end.
    `system` replaces the program's own prompt. `installed` comes from `install_skills`. `is_done` may be asked
    after each message, and ends the conversation early without a fault. `hidden` paths must not be read.
    The `plugin` lies in the trial's tree, and the driver shows it to the program.
    """

    opening: Turn
    deadline: float
    budget_usd: float
    max_turns: int
    system: str | None = None
    responder: Responder = field(default_factory=lambda: Responder(StandIns()))
    installed: Mapping[str, Skill] = field(default_factory=dict)
    is_done: Callable[[], bool] = lambda: False
    hidden: Sequence[Path] = ()
    answer: Callable[[int], Awaitable[Sequence[str]]] = _say_nothing
    conduct: Conduct = field(default_factory=Conduct)
    plugin: Plugin | None = None
    # Grows with each installed skill whose text has reached the gateway.
    loaded: Sequence[str] = ()

    async def next_turn(self, transcript: Transcript) -> Turn | None:
        """Call once the agent has ended its turn."""
        if not (texts := await self.answer(0)):
            return None
        transcript.add_user(texts[0])
        return texts, ()


class Driver(Protocol):
    """`profile` is the program's without our sandbox. `skill_variable` tells commands where the skill is.

    `dialect` is what the program speaks to the gateway, or None if it must sign in by itself. With
    `has_own_sandbox`, the user has chosen the program's sandbox over ours. `helpers` are the system's programs
    without which it misbehaves in the sandbox, each with the name of its Debian package. Only a program that
    `is_claude_code` has hooks, and lifts a skill's bans.
    """

    profile: Profile
    route: Route
    dialect: Dialect | None
    skill_variable: str
    needs_sandbox: bool
    has_own_sandbox: bool
    is_claude_code: bool
    helpers: Mapping[str, str]

    async def start(self) -> None:
        """Do slow preparation. It may be called twice."""

    async def converse(
        self, task: AgentTask, transcript: Transcript, sandbox: Sandbox | None, gateway: "Gateway | None"
    ) -> tuple[Usage, Fault | None]:
        """Run the program in the transcript's folder, fill the transcript, and leave no process running.

        The usage counts only where there is no gateway. Raises `CallError` if the model's API failed.
        """

    def list_unapplied(self, conduct: Conduct) -> list[str]:
        """The tool limits and the effort, where the program cannot be given them."""

    def install_skills(self, skills: Sequence[Skill], plugin: str, folder: TrialFolder) -> dict[str, Skill]:
        """Put the skills where the program finds them. Returns them by the names that it shows the agent."""

    def list_used_skills(self, transcript: Transcript, installed: Mapping[str, Skill]) -> list[str]:
        """The own name of each installed skill that the program's events prove to be loaded, once."""


def describe_agent(route: Route, runner: str, program: str, absent_tools: Sequence[str] = ()) -> Profile:
    """The model's profile under an agent program that has no shell."""
    changes = {
        "runner": runner,
        "program": program,
        "abilities": ("tools", "vision"),
        "absent_tools": (*_NEVER_GIVEN, *absent_tools),
        "least_output_tokens": None,
        # The program's own prompt and tools, over a short tool loop, with most of it read from the cache.
        "overhead_tokens": 14_000,
        "timeout_s": 900.0,
        "grace_s": 15.0,
        "metered": route.access.cloud is None,
    }
    return route.profile.model_copy(update=changes)


def place_skills(skills: Sequence[Skill], parent: Path) -> dict[str, Skill]:
    """Write each skill to a folder of its own. Returns them by their folders' names."""
    placed: dict[str, Skill] = {}
    for skill in skills:
        name = slug(skill.name, 64) or "skill"
        while name in placed:
            name += "-2"
        write_skill(skill, parent / name)
        (parent / name / skill.main.path).rename(parent / name / "SKILL.md")
        placed[name] = skill
    return placed
