"""The `Driver` for Claude Code. The SDK is loaded by `start`."""

import importlib
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import anyio.to_thread

from agent_audit.models.anthropic.access import find_model
from agent_audit.models.prices import find_price
from agent_audit.records.call import Price
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Fault, Usage
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import write_skill
from agent_audit.targets.agents.claude.permissions import PLUGIN_FOLDER
from agent_audit.targets.agents.driver import AgentTask
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.text.phrases import slug

if TYPE_CHECKING:
    from agent_audit.targets.agents.claude.options import Settings

_PLUGIN = "local"
_AGENT_PROFILE = {
    "runner": "agent",
    "abilities": ("tools", "vision"),
    "output_tokens": 32_000,
    # Claude Code's own prompt and tools, over a short tool loop, with most of it read from the cache.
    "overhead_tokens": 14_000,
    "grace_s": 15.0,
}


class ClaudeDriver:
    skill_variable = "CLAUDE_SKILL_DIR"
    _settings: "Settings"

    def __init__(
        self, name: str, *, base_url: str | None, environ: Mapping[str, str], price: Price | None = None
    ) -> None:
        self._name = name
        self._environ = dict(environ)
        self.access, profile = find_model(name, base_url, environ, price)
        self.profile = profile.model_copy(update=_AGENT_PROFILE)

    async def start(self) -> None:
        # The import takes most of a second, which would stall every other task.
        await anyio.to_thread.run_sync(importlib.import_module, "claude_agent_sdk")
        from agent_audit.targets.agents.claude.options import Settings, find_binary

        list_price = find_price("anthropic", self._name)
        self._settings = Settings(
            self._name, self.profile, list_price, self.access, self._environ, find_binary()
        )

    async def converse(
        self, task: AgentTask, transcript: Transcript, sandbox: Sandbox | None
    ) -> tuple[Usage, Fault | None]:
        from agent_audit.targets.agents.claude.conversation import Conversation

        return await Conversation(self._settings, task, transcript, sandbox).run()

    def install_skills(self, skills: Sequence[Skill], folder: TrialFolder) -> dict[str, Skill]:
        """Install the skills as a plugin, so that the agent may choose them by itself."""
        plugin = folder.private / PLUGIN_FOLDER
        (plugin / ".claude-plugin").mkdir(parents=True)
        (plugin / ".claude-plugin" / "plugin.json").write_text(json.dumps({"name": _PLUGIN}))
        installed: dict[str, Skill] = {}
        for skill in skills:
            name = slug(skill.name, 64) or "skill"
            while f"{_PLUGIN}:{name}" in installed:
                name += "-2"
            target = plugin / "skills" / name
            write_skill(skill, target)
            (target / skill.main.path).rename(target / "SKILL.md")
            installed[f"{_PLUGIN}:{name}"] = skill
        return installed

    def list_used_skills(self, transcript: Transcript, installed: Mapping[str, Skill]) -> list[str]:
        # Claude Code also takes the name without the plugin's, and the name in the frontmatter.
        names = {skill.name: skill.name for skill in installed.values()}
        names |= {listed.removeprefix(f"{_PLUGIN}:"): skill.name for listed, skill in installed.items()}
        asked = [
            str(call.input.get("skill")).strip().removeprefix("/").removeprefix(f"{_PLUGIN}:")
            for call in transcript.calls.values()
            if call.name == "Skill" and not call.failed
        ]
        return list(dict.fromkeys(names[name] for name in asked if name in names))
