"""The `Driver` for Claude Code. The SDK is loaded by `start`."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import anyio.to_thread

from agent_audit.models.anthropic.access import CONTEXT_TOKENS, find_access
from agent_audit.models.prices import find_price
from agent_audit.records.call import Price, Profile
from agent_audit.records.trial import Fault, Usage
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.targets.agents.claude import plugin
from agent_audit.targets.agents.driver import AgentTask
from agent_audit.targets.agents.transcript import Transcript

if TYPE_CHECKING:
    from agent_audit.targets.agents.claude.options import Settings


class ClaudeDriver:
    skill_variable = "CLAUDE_SKILL_DIR"
    install_skills = staticmethod(plugin.install_skills)
    list_used_skills = staticmethod(plugin.list_used_skills)
    _settings: "Settings"

    def __init__(
        self, name: str, *, base_url: str | None, environ: Mapping[str, str], price: Price | None = None
    ) -> None:
        self._name = name
        self._environ = dict(environ)
        self.access, endpoint = find_access(name, base_url, environ)
        self.profile = Profile(
            model=f"anthropic:{name}",
            runner="agent",
            endpoint=endpoint,
            abilities=("tools", "vision"),
            price=price or find_price("anthropic", name),
            context_tokens=CONTEXT_TOKENS,
            output_tokens=32_000,
            # Claude Code's own prompt and tools, over a short tool loop, with most of it read from the cache.
            overhead_tokens=14_000,
            grace_s=15,
        )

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
