"""The `Driver` for Claude Code. The SDK is loaded by `start`."""

import importlib
import importlib.util
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from agent_audit.errors import AuditError
from agent_audit.models.anthropic.credentials import Credentials
from agent_audit.models.prices import find_price
from agent_audit.models.select import Route
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Fault, Usage
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.skill_tree import copy_pages, link_skills
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.claude.own_sandbox import WARNING, OwnSandbox
from agent_audit.targets.agents.claude.permissions import PLUGIN_FOLDER
from agent_audit.targets.agents.driver import AgentTask, describe_agent, place_skills
from agent_audit.targets.agents.gateway.dialects import MESSAGES
from agent_audit.targets.agents.transcript import Transcript

if TYPE_CHECKING:
    from agent_audit.targets.agents.claude.options import ClaudeSettings
    from agent_audit.targets.agents.gateway.server import Gateway


class ClaudeDriver:
    skill_variable = "CLAUDE_SKILL_DIR"
    needs_sandbox = False
    is_claude_code = True
    helpers: Mapping[str, str] = {}
    _settings: "ClaudeSettings"

    def __init__(self, route: Route, environ: Mapping[str, str]) -> None:
        self.route = route
        self.dialect = None if route.access.cloud else MESSAGES
        self._environ = dict(environ)
        self._credentials = Credentials(route.access)
        if (chosen := environ.get("AGENT_AUDIT_SANDBOX") or "bubblewrap") not in ("bubblewrap", "claude"):
            raise AuditError(f"AGENT_AUDIT_SANDBOX is {chosen!r}. Set it to bubblewrap or claude.")
        self.has_own_sandbox = chosen == "claude"
        self._own_sandbox = OwnSandbox.find(environ) if self.has_own_sandbox else None
        profile = describe_agent(route, "agent", f"Claude Code {_read_version()}".strip())
        self.profile = profile.model_copy(
            update={"notes": (*profile.notes, *[WARNING] * self.has_own_sandbox)}
        )

    async def start(self) -> None:
        # The import takes most of a second, which would stall every other task.
        await anyio.to_thread.run_sync(importlib.import_module, "claude_agent_sdk")
        from agent_audit.targets.agents.claude.options import ClaudeSettings, find_binary

        name, access = self.route.name, self.route.access
        list_price = find_price("anthropic", name)
        self._settings = ClaudeSettings(
            name, self.profile, list_price, access, self._environ, find_binary(), self._own_sandbox
        )

    async def converse(
        self, task: AgentTask, transcript: Transcript, sandbox: Sandbox | None, gateway: "Gateway | None"
    ) -> tuple[Usage, Fault | None]:
        from agent_audit.targets.agents.claude.conversation import ClaudeSession

        if (plugin := task.plugin) is not None:
            root = _start_plugin(plugin.name, transcript.folder)
            link_skills(plugin.skills, transcript.folder, root / "skills")
            copy_pages(plugin.commands, transcript.folder, root / "commands")
            copy_pages(plugin.agents, transcript.folder, root / "agents")
        settings = replace(self._settings, access=await self._credentials.lend())
        return await ClaudeSession(settings, task, transcript, sandbox, gateway).run()

    def list_unapplied(self, conduct: Conduct) -> list[str]:
        return []

    def install_skills(self, skills: Sequence[Skill], plugin: str, folder: TrialFolder) -> dict[str, Skill]:
        """Install the skills as a plugin, so that the agent may choose them by itself."""
        placed = place_skills(skills, _start_plugin(plugin, folder) / "skills")
        return {f"{plugin}:{name}": skill for name, skill in placed.items()}

    def list_used_skills(self, transcript: Transcript, installed: Mapping[str, Skill]) -> list[str]:
        # Claude Code also takes the name without the plugin's, and the name in the frontmatter.
        names = {skill.name.rpartition(":")[2]: skill.name for skill in installed.values()}
        names |= {listed.rpartition(":")[2]: skill.name for listed, skill in installed.items()}
        asked = [
            str(call.input.get("skill")).strip().removeprefix("/").rpartition(":")[2]
            for call in transcript.calls.values()
            if call.name == "Skill" and not call.failed
        ]
        return list(dict.fromkeys(names[name] for name in asked if name in names))


def _start_plugin(name: str, folder: TrialFolder) -> Path:
    root = folder.agent / PLUGIN_FOLDER
    (root / ".claude-plugin").mkdir(parents=True)
    (root / ".claude-plugin" / "plugin.json").write_text(json.dumps({"name": name}))
    return root


def _read_version() -> str:
    """That of the bundled binary, read without the slow import of the SDK."""
    sdk = importlib.util.find_spec("claude_agent_sdk")
    path = Path(sdk.origin).with_name("_cli_version.py") if sdk and sdk.origin else None
    found = re.search(r"\d+\.\d+[\w.-]*", path.read_text()) if path and path.exists() else None
    return found[0] if found else ""
