"""Google's Gemini CLI."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.driver import AgentTask
from agent_audit.targets.agents.gateway.dialects import GEMINI, Dialect, Json
from agent_audit.targets.agents.headless.session import Session, Setting, rename
from agent_audit.targets.agents.transcript import Transcript

_TOOLS = {
    "run_shell_command": "Bash",
    "read_file": "Read",
    "write_file": "Write",
    "replace": "Edit",
    "glob": "Glob",
    "list_directory": "Glob",
    "grep_search": "Grep",
    "activate_skill": "Skill",
    "write_todos": "TodoWrite",
}
_INPUTS = {"dir_path": "path", "include_pattern": "glob"}
_INSTRUCTIONS = "agent-audit-instructions.md"
# The lines that follow a command's own output.
_SHELL_ENDING = re.compile(
    r"^(?:Exit Code: -?[1-9]\d*|Signal: \w+)\n(?:(?:Signal|Background PIDs|Process Group PGID): .*\n?)*"
    r"(?:</untrusted_context>)?\s*\Z",
    re.MULTILINE,
)
_WRAPPER = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")


class GeminiCli(Session):
    name, title, package = "gemini", "Gemini CLI", "@google/gemini-cli"
    skills_folder = ".gemini/skills"

    def __init__(self, setting: Setting, task: AgentTask, transcript: Transcript) -> None:
        super().__init__(setting, task, transcript)
        self._images: dict[str, Json] = {}
        # What the model was told of each call. An event has neither a file's text nor a command's exit code.
        self._told: dict[str, str] = {}

    @staticmethod
    def choose_dialect(vendor: str, url: str) -> Dialect:
        return GEMINI

    @staticmethod
    def list_unapplied(conduct: Conduct) -> list[str]:
        return [*conduct.list_unenforced(()), *["effort"] * bool(conduct.effort)]

    def configure(self) -> dict[str, str]:
        setting, folder = self.setting, self.transcript.folder
        bundled = {path.name for path in Path(setting.installation.command[-1]).parent.glob("builtin/*")}
        bundled -= self.skills
        banned = [own for own, name in _TOOLS.items() if not self.task.conduct.allows(name)]
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {
                **dict.fromkeys(("enableAutoUpdate", "enableAutoUpdateNotification"), False),
                "topicUpdateNarration": False,
                "plan": {"enabled": False},
                "maxAttempts": 3,
            },
            # Each of these would call a second model.
            "model": {"disableLoopDetection": True, "compressionThreshold": 1},
            "experimental": {"enableAgents": False},
            "tools": {
                "exclude": ["web_fetch", "google_web_search", *banned],
                "shell": {"enableInteractiveShell": False},
            },
            "context": {
                "fileName": _INSTRUCTIONS,
                "includeDirectories": [str(folder.skill_tree)],
                "includeDirectoryTree": False,
            },
            "skills": {"enabled": bool(self.skills), "disabled": sorted(bundled)},
            "hooksConfig": {"enabled": False},
            "advanced": {"ignoreLocalEnv": True},
            "mcpServers": {name: {"httpUrl": url} for name, url in self.list_mcp_urls().items()},
        }
        self.write(".gemini/settings.json", settings)
        variables = {
            "GEMINI_CLI_HOME": str(self.home),
            "GEMINI_API_KEY": setting.key,
            "GOOGLE_GEMINI_BASE_URL": setting.url,
            # It would otherwise start twice, to give itself more memory.
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        if self.task.system is None:
            self.write(f".gemini/{_INSTRUCTIONS}", setting.instructions)
            return variables
        return variables | {"GEMINI_SYSTEM_MD": str(self.write("system.md", setting.instructions))}

    def begin_turn(self, prompt: str, images: Sequence[Path], *, first: bool) -> tuple[list[str], str]:
        arguments = ["--output-format", "stream-json", "--approval-mode", "yolo", "--skip-trust"]
        arguments += [f"--model={self.setting.model}", *([] if first else ["--resume", "latest"])]
        # Gemini CLI drops an image that is named with @, and says nothing. So `amend_request` adds it at a mark.
        marked = {f"\n[image {path.parent.name}/{path.name}]": path for path in images}
        for mark, path in marked.items():
            data = base64.b64encode(path.read_bytes()).decode()
            self._images[mark] = {"inlineData": {"mimeType": f"image/{path.suffix[1:]}", "data": data}}
        return arguments, "".join([prompt, *marked])

    def amend_request(self, body: Json) -> None:
        for mark, image in self._images.items():
            places = ((content, part) for content in body["contents"] for part in content["parts"])
            if found := next((place for place in places if mark in place[1].get("text", "")), None):
                content, part = found
                part["text"] = part["text"].replace(mark, "")
                content["parts"].append(image)

    def observe(self, event: Json) -> None:
        if event["type"] == "message" and event["role"] == "assistant":
            self.transcript.add_text(event["content"])
        elif event["type"] == "tool_use":
            own: str = event["tool_name"]
            name = (_TOOLS | self.name_mcp_tools("mcp_{}_{}")).get(own, own)
            given = rename(event["parameters"], {"name": "skill"} if name == "Skill" else _INPUTS)
            self.transcript.add_call(event["tool_id"], name, event["parameters"] if "__" in name else given)
        elif event["type"] == "tool_result":
            result = event.get("output") or (event.get("error") or {}).get("message", "")
            self.transcript.add_result(event["tool_id"], result, event["status"] != "success")
        elif event["type"] == "result":
            self._complete_results()
            if event["status"] != "success":
                self.error = (event.get("error") or {}).get("message")

    def observe_request(self, body: Json) -> None:
        # A command may send a request of any form.
        with suppress(LookupError, TypeError, AttributeError):
            for content in body["contents"]:
                for told in filter(None, (part.get("functionResponse") for part in content["parts"])):
                    output = str(told["response"].get("output") or told["response"].get("error", ""))
                    self._told.setdefault(f"{told['name']}__{told.get('id')}", output)

    def _complete_results(self) -> None:
        for call_id, call in self.transcript.calls.items():
            told = self._told.get(call_id, "")
            if call.name == "Bash":
                call.failed |= bool(_SHELL_ENDING.search(told))
            elif told:
                call.result = _WRAPPER.sub("", told)
