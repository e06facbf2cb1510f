"""What is installed beside a skill."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from agent_audit.records.record import digest
from agent_audit.records.skill import SkillFile


@dataclass(frozen=True)
class Plugin:
    """The rest of a skill's plugin, which is the same in every arm.

    Every path is the way from the skill's own folder, `home`. `skills`, `commands` and `agents` give each main
    file by its name. `left_out` names what could not be installed.
    """

    name: str
    home: Path
    root: str
    files: tuple[SkillFile, ...] = ()
    skills: Mapping[str, str] = field(default_factory=dict)
    commands: Mapping[str, str] = field(default_factory=dict)
    agents: Mapping[str, str] = field(default_factory=dict)
    hooks: Mapping[str, Any] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()

    @property
    def pages(self) -> set[str]:
        """The files that an agent program loads by itself."""
        return {*self.skills.values(), *self.commands.values(), *self.agents.values()}

    @cached_property
    def digest(self) -> str:
        return digest(
            self.name, [(file.path, file.digest, file.executable) for file in self.files], self.hooks
        )
