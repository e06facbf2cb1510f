"""OpenCode."""

import re
from collections.abc import Sequence
from pathlib import Path

from agent_audit.models.openai import OPENAI_URL
from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.gateway.dialects import CHAT, GEMINI, MESSAGES, RESPONSES, Dialect, Json
from agent_audit.targets.agents.headless.session import Session, rename

# For each dialect, OpenCode's bundled client and what that expects at the end of the base URL.
_CLIENTS = {
    CHAT: ("@ai-sdk/openai-compatible", ""),
    RESPONSES: ("@ai-sdk/openai", ""),
    MESSAGES: ("@ai-sdk/anthropic", "/v1"),
    GEMINI: ("@ai-sdk/google", "/v1beta"),
}
_TOOLS = {
    name.lower(): name for name in ("Bash", "Read", "Write", "Edit", "Glob", "Grep", "Skill", "TodoWrite")
}
_WRITING = ("Write", "Edit")
_INPUTS = {"filePath": "file_path", "oldString": "old_string", "newString": "new_string", "include": "glob"}
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n((?:(?!\*\*\* ).*\n)*)", re.MULTILINE)
_SWITCHED_OFF = (
    *("AUTOCOMPACT", "AUTOUPDATE", "CLAUDE_CODE", "DEFAULT_PLUGINS", "EXTERNAL_SKILLS", "LSP_DOWNLOAD"),
    *("MODELS_FETCH", "PROJECT_CONFIG"),
)


class OpenCode(Session):
    name, title, package = "opencode", "OpenCode", "opencode-ai"
    skills_folder = "config/opencode/skills"
    # Without it, no skill loads and no search works, and the run still exits 0.
    helpers = {"rg": "ripgrep"}

    @staticmethod
    def choose_dialect(vendor: str, url: str) -> Dialect:
        if vendor == "openai":
            return RESPONSES if url == OPENAI_URL else CHAT
        return MESSAGES if vendor == "anthropic" else GEMINI

    @staticmethod
    def list_unapplied(conduct: Conduct) -> list[str]:
        """One permission covers writing and editing."""
        kept = _WRITING if any(map(conduct.allows, _WRITING)) else ()
        return [*conduct.list_unenforced(kept), *["effort"] * bool(conduct.effort)]

    def configure(self) -> dict[str, str]:
        setting = self.setting
        client, suffix = _CLIENTS[setting.dialect]
        model = {
            "limit": {"context": setting.profile.context_tokens, "output": setting.profile.output_tokens},
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        options = {"baseURL": setting.url + suffix, "apiKey": setting.key}
        skills, allows = dict.fromkeys(sorted(self.skills), "allow"), self.task.conduct.allows
        banned = [
            own
            for own, name in _TOOLS.items()
            if not any(map(allows, _WRITING if name in _WRITING else [name]))
        ]
        instructions = self.write("instructions.md", setting.instructions)
        settings: Json = {
            "model": f"gateway/{setting.model}",
            "enabled_providers": ["gateway"],
            "provider": {"gateway": {"npm": client, "models": {setting.model: model}, "options": options}},
            **dict.fromkeys(("autoupdate", "snapshot", "lsp", "formatter"), False),
            "share": "disabled",
            # The last rule that matches decides. Denying other skills keeps out the one that it bundles.
            "permission": {
                "*": "allow",
                **dict.fromkeys(("task", "webfetch", "websearch", "question"), "deny"),
                "skill": {"*": "deny", **skills},
                **dict.fromkeys(banned, "deny"),
            },
            "mcp": {
                n: {"type": "remote", "url": url, "oauth": False} for n, url in self.list_mcp_urls().items()
            },
        }
        if self.task.system is None:
            settings["instructions"] = [str(instructions)]
        else:
            settings["agent"] = {"build": {"prompt": f"{{file:{instructions}}}"}}
        self.write("config/opencode/opencode.json", settings)
        return {
            **{
                f"XDG_{name.upper()}_HOME": str(self.home / name)
                for name in ("config", "data", "state", "cache")
            },
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
            "SHELL": "/bin/bash",
            "npm_config_offline": "true",
        }

    def begin_turn(self, prompt: str, images: Sequence[Path], *, first: bool) -> tuple[list[str], str]:
        # Without a title it would ask the model for one.
        arguments = [
            "run",
            "--pure",
            "--format",
            "json",
            "--title",
            "trial",
            *([] if first else ["--continue"]),
        ]
        return [*arguments, *(f"--file={path}" for path in images)], prompt

    def observe(self, event: Json) -> None:
        if event["type"] == "text":
            self.transcript.add_message(event["part"]["text"])
        elif event["type"] == "error":
            self.error = str((event["error"].get("data") or {}).get("message") or event["error"])
        elif event["type"] == "tool_use":
            part, state = event["part"], event["part"]["state"]
            failed = state["status"] != "completed" or (state.get("metadata") or {}).get("exit", 0) != 0
            for number, (name, given) in enumerate(self._translate(part["tool"], state.get("input") or {})):
                call_id = f"{part['id']}.{number}"
                self.transcript.add_call(call_id, name, given)
                self.transcript.add_result(call_id, state.get("output") or state.get("error", ""), failed)

    def _translate(self, tool: str, given: Json) -> list[tuple[str, Json]]:
        # OpenAI's models are given this tool in place of write and edit.
        if tool == "apply_patch" and (files := _PATCHED_FILE.findall(str(given.get("patchText")))):
            return [
                ("Write" if kind == "Add" else "Edit", {"file_path": n, "patch": p}) for kind, n, p in files
            ]
        if tool in _TOOLS:
            return [(_TOOLS[tool], rename(given, {"name": "skill"} if tool == "skill" else _INPUTS))]
        return [(self.name_mcp_tools("{}_{}").get(tool, tool), given)]
