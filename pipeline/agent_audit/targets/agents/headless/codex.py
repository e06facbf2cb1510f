"""OpenAI's Codex."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.gateway.dialects import RESPONSES, Dialect, Json
from agent_audit.targets.agents.headless.session import Session
from agent_audit.targets.agents.headless.shell_reads import interpret

_SWITCHED_OFF = (
    *("apps", "plugins", "hooks", "goals", "multi_agent", "image_generation", "shell_snapshot"),
    *("enable_request_compression", "unbounded_connection_retries"),
    # With this on, as it is by default, the model sees a skill's name and not its description.
    "omit_skill_descriptions",
)
_TOOLS = ("command_execution", "file_change", "mcp_tool_call")


class Codex(Session):
    name, title, package = "codex", "Codex", "@openai/codex"
    skills_folder = "skills"

    @staticmethod
    def choose_dialect(vendor: str, url: str) -> Dialect:
        return RESPONSES

    @staticmethod
    def list_unapplied(conduct: Conduct) -> list[str]:
        """It does everything through its shell, so no tool can be taken away."""
        tools = conduct.list_unenforced(("Read", "Write", "Edit", "Glob", "Grep", "Bash"))
        return [*tools, *["effort"] * (conduct.effort == "max")]

    def configure(self) -> dict[str, str]:
        setting = self.setting
        settings: Json = {
            "model": setting.model,
            "model_provider": "gateway",
            "model_providers.gateway": {
                "name": "gateway",
                "base_url": setting.url,
                "wire_api": "responses",
                "env_key": "GATEWAY_KEY",
                "request_max_retries": 0,
                "stream_max_retries": 2,
            },
            "approval_policy": "never",
            # Its own sandbox shows the whole disk, and cannot start inside ours.
            "sandbox_mode": "danger-full-access",
            "projects": {str(self.transcript.folder.work): {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "allow_login_shell": False,
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "agents.enabled": False,
            "skills.bundled.enabled": False,
            "skills.include_instructions": bool(self.skills),
            "features": dict.fromkeys(_SWITCHED_OFF, False),
            "mcp_servers": {
                name: {"url": url, "required": True} for name, url in self.list_mcp_urls().items()
            },
        }
        if (effort := self.task.conduct.effort) not in (None, "max"):
            settings["model_reasoning_effort"] = effort
        if self.task.system is None:
            settings["developer_instructions"] = setting.instructions
        else:
            settings["model_instructions_file"] = str(self.write("system.md", setting.instructions))
        self.write(
            "config.toml", "".join(f"{name} = {_to_toml(value)}\n" for name, value in settings.items())
        )
        return {"CODEX_HOME": str(self.home), "GATEWAY_KEY": setting.key}

    def begin_turn(self, prompt: str, images: Sequence[Path], *, first: bool) -> tuple[list[str], str]:
        resume = [] if first else ["resume", "--last"]
        shown = [f"--image={path}" for path in images]
        return ["exec", *shown, "--json", "--skip-git-repo-check", *resume, "-"], prompt

    def observe(self, event: Json) -> None:
        # Harmless warnings come as items of the type "error", so only this event is a failure.
        if event["type"] == "turn.failed":
            self.error = event["error"]["message"]
        item = event.get("item") or {}
        done = event["type"] == "item.completed"
        if item.get("type") in _TOOLS:
            for number, (name, given, result) in enumerate(self._translate(item)):
                # Each turn numbers its items afresh.
                call_id = f"{self.transcript.turn}.{item['id']}.{number}"
                if call_id not in self.transcript.calls:
                    self.transcript.add_call(call_id, name, given)
                if done:
                    failed = item["status"] != "completed" or bool(item.get("exit_code"))
                    self.transcript.add_result(call_id, result, failed)
        elif done and item["type"] == "agent_message":
            self.transcript.add_message(item["text"])
        elif done and item["type"] == "reasoning":
            self.transcript.add_thinking(item["text"])

    def _translate(self, item: Json) -> list[tuple[str, Json, str]]:
        """The calls that an item stands for, each with its input and result."""
        if item["type"] == "file_change":
            return [
                ("Write" if change["kind"] == "add" else "Edit", {"file_path": change["path"]}, "")
                for change in item["changes"]
            ]
        if item["type"] == "mcp_tool_call":
            parts = (item.get("result") or {}).get("content", ())
            result = (item.get("error") or {}).get("message") or "\n".join(p.get("text", "") for p in parts)
            return [(f"mcp__{item['server']}__{item['tool']}", item.get("arguments") or {}, result)]
        script, output = _unwrap(item["command"]), item["aggregated_output"]
        meanings, only_reads = interpret(script)
        calls = [
            (name, given, output if len(meanings) == 1 and only_reads else "") for name, given in meanings
        ]
        calls = [self._name_hand_off(call) for call in calls]
        skill = self.transcript.folder.skill_tree
        if only_reads and all(Path(given["file_path"]).is_relative_to(skill) for _, given in meanings):
            return calls
        return [("Bash", {"command": script}, output), *calls]

    def _name_hand_off(self, call: tuple[str, Json, str]) -> tuple[str, Json, str]:
        """Codex has no tool for skills, and loads one by reading its main file."""
        path = Path(call[1].get("file_path", ""))
        siblings = self.task.plugin.skills if self.task.plugin else ()
        is_load = call[0] == "Read" and path.name == "SKILL.md" and path.parent.name in siblings
        return ("Skill", {"skill": path.parent.name}, "") if is_load else call


def _unwrap(command: str) -> str:
    """The script in `bash -c SCRIPT`."""
    words = shlex.split(command)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else command


def _to_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_to_toml(name)} = {_to_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
