"""Decide which tool calls a trial may make."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_audit.sandbox.trial_folder import TrialFolder

CONFIG_FOLDER = "config"
PLUGIN_FOLDER = "plugin"
FILE_TOOLS = ("Read", "Write", "Edit", "Glob", "Grep")
TASK_TOOLS = ("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate")


class DeniedError(Exception):
    """The message is what the agent is told."""


@dataclass(frozen=True)
class Gate:
    """`shell` turns a script into the one that runs it in a sandbox. It is None if there is no sandbox.

    If the whole program `is_confined`, its paths are the sandbox's, and the kernel decides what they reach.
    """

    folder: TrialFolder
    shell: Callable[[str], str] | None
    is_confined: bool = False

    def admit(self, tool: str, given: dict[str, Any]) -> dict[str, Any]:
        """The input with which the tool may run, or `DeniedError`."""
        if tool == "Bash" and self.shell is not None:
            return {**given, "command": self.shell(given["command"])}
        if tool == "Agent":
            # The other inputs would choose another model, another folder or the background.
            return {name: given[name] for name in ("description", "prompt", "subagent_type") if name in given}
        if tool in ("Skill", *TASK_TOOLS) or tool.startswith("mcp__"):
            return given
        if tool not in FILE_TOOLS:
            raise DeniedError(f"{tool} is not available here.")
        if self.is_confined:
            return given
        folders = [self.folder.work]
        if tool not in ("Write", "Edit"):
            # Claude Code saves a long tool result under projects/ and tells the agent to read it there.
            folders += [self.folder.skill_tree, self.folder.agent / CONFIG_FOLDER / "projects"]
        if tool not in ("Glob", "Grep"):
            return {**given, "file_path": self._confine(given["file_path"], folders)}
        start = self._confine(given.get("path") or ".", folders)
        if tool == "Glob":
            # The part of a pattern before its first wildcard moves the search.
            fixed = re.split(r"[*?\[{]", given["pattern"])[0]
            self._confine(str(Path(start, fixed)), folders)
        return {**given, "path": start}

    def _confine(self, name: str, folders: list[Path]) -> str:
        """The path with links resolved. The tool gets this form, so it opens the file that was checked."""
        path = Path(os.path.realpath(self.folder.work / name))
        if name.startswith("~") or not any(path.is_relative_to(folder) for folder in folders):
            raise DeniedError(f"{name} is out of reach. Work in {self.folder.work}.")
        return str(path)
