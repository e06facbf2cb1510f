"""What the driver of a headless program asks of the code that is particular to that program."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from agent_audit.records.call import Profile
from agent_audit.records.services import name_tool
from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.driver import AgentTask
from agent_audit.targets.agents.gateway.dialects import Dialect, Json
from agent_audit.targets.agents.headless.installation import Installation
from agent_audit.targets.agents.transcript import Transcript


@dataclass(frozen=True)
class Setting:
    """`url` and `key` are the gateway's. `instructions` go after the program's prompt, or replace it."""

    installation: Installation
    model: str
    dialect: Dialect
    profile: Profile
    url: str
    key: str
    instructions: str


class Session(ABC):
    """One conversation. `home` is the program's own folder, and `skills_folder` is within it.

    `skills` are the names of those installed. `error` is the program's reason for giving up, if it gave one.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    package: ClassVar[str]
    skills_folder: ClassVar[str]
    helpers: ClassVar[Mapping[str, str]] = {}

    def __init__(self, setting: Setting, task: AgentTask, transcript: Transcript) -> None:
        self.setting, self.task, self.transcript = setting, task, transcript
        self.home = transcript.folder.agent
        self.skills = {
            *(skill.name for skill in task.installed.values()),
            *(task.plugin.skills if task.plugin else ()),
        }
        self.error: str | None = None

    @staticmethod
    @abstractmethod
    def choose_dialect(vendor: str, url: str) -> Dialect: ...

    @staticmethod
    @abstractmethod
    def list_unapplied(conduct: Conduct) -> list[str]:
        """As `Driver.list_unapplied`."""

    @abstractmethod
    def configure(self) -> dict[str, str]:
        """Write the program's settings, and return its variables."""

    @abstractmethod
    def begin_turn(self, prompt: str, images: Sequence[Path], *, first: bool) -> tuple[list[str], str]:
        """The program's arguments and standard input."""

    @abstractmethod
    def observe(self, event: Json) -> None:
        """Record one line of the program's output."""

    def amend_request(self, body: Json) -> None:  # noqa: B027 - most programs send all that they are given
        """Add to a request to the model what the program could not be made to send."""

    def observe_request(self, body: Json) -> None:  # noqa: B027 - most programs' events say all
        """See a request to the model, for what the events leave out."""

    def write(self, name: str, content: str | Json) -> Path:
        """Call only before the first turn: after it, a command may have left links in `home`."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_text(text, encoding="utf-8", errors="replace")
        return path

    def list_mcp_urls(self) -> dict[str, str]:
        return {server: f"{self.setting.url}/mcp/{server}" for server in self.task.responder.stand_ins.mcp}

    def name_mcp_tools(self, pattern: str) -> dict[str, str]:
        """The name that assertions use for each MCP tool, by the program's, which `pattern` spells."""
        servers = self.task.responder.stand_ins.mcp
        pairs = [(server, tool) for server, tools in servers.items() for tool in tools]
        return {pattern.format(*pair): name_tool(*pair) for pair in pairs}


def rename(given: Mapping[str, Any], names: Mapping[str, str]) -> Json:
    return {names.get(name, name): value for name, value in given.items()}
