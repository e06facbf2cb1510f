"""The claude-agent-sdk options that isolate and cap one agent. Importing this module loads the SDK."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import Access, is_loopback
from agent_audit.prompts.render import render
from agent_audit.records.call import Price
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.targets.agents.claude.permissions import FILE_TOOLS, DeniedError, Gate

_SWITCHED_OFF = (
    "1M_CONTEXT",
    "AUTO_MEMORY",
    "BACKGROUND_TASKS",
    "BUNDLED_SKILLS",
    "CLAUDE_MDS",
    "GIT_INSTRUCTIONS",
    "NONESSENTIAL_TRAFFIC",
    "REFUSAL_FALLBACK",
    "REFUSAL_RETRY",
)
# The user's route to the API. Claude Code gets these; the agent's commands do not.
_ROUTE = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
_SET_BY_SDK = ("CLAUDE_CODE_ENTRYPOINT", "CLAUDE_AGENT_SDK_VERSION", "CLAUDE_CODE_SDK_READS_SESSION_STATE")


@dataclass(frozen=True)
class Setting:
    """What all the agents of one target have in common. `own_price` overrides Claude Code's figures."""

    model: str
    price: Price | None
    access: Access
    environ: Mapping[str, str] = field(repr=False)
    sandbox: Sandbox | None
    binary: Path
    max_turns: int
    output_tokens: int
    own_price: bool


@dataclass(frozen=True)
class Role:
    """What sets one agent apart. `system` replaces Claude Code's prompt; `installed` names plugin skills."""

    system: str | None = None
    mcp: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    plugin: Path | None = None
    installed: tuple[str, ...] = ()


def find_binary() -> Path:
    """The bundled program only: the SDK would fall back on whichever `claude` the user has installed."""
    binary = Path(sdk.__file__).with_name("_bundled") / "claude"
    if not binary.is_file():
        raise AuditError("claude-agent-sdk has no Claude Code binary for this platform. Use --runner chat.")
    return binary


def build_options(
    setting: Setting, role: Role, folder: TrialFolder, budget_usd: float | None
) -> sdk.ClaudeAgentOptions:
    shell = folder.write_launcher("shell", setting.sandbox.wrap(folder)) if setting.sandbox else None
    gate = Gate(folder, shell)

    async def decide(tool: str, given: dict[str, Any], _: object) -> sdk.PermissionResult:
        try:
            return sdk.PermissionResultAllow(updated_input=gate.admit(tool, given))
        except DeniedError as error:
            return sdk.PermissionResultDeny(message=str(error))

    variables = _choose_variables(setting, folder)
    command = folder.tether([str(setting.binary)], "session", [*variables, *_SET_BY_SDK])
    # An "ask" rule outranks every grant, a skill's own included, and a failed callback is a denial.
    # A PreToolUse hook would not do: when it fails, the call goes ahead.
    settings = {
        "permissions": {"ask": [*FILE_TOOLS, "Bash"]},
        "attribution": {"commit": "", "pr": ""},
        "disableAllHooks": True,
        "disableSkillShellExecution": True,
    }
    options = sdk.ClaudeAgentOptions(
        cli_path=folder.write_launcher("claude", command),
        cwd=folder.work,
        env=variables,
        model=setting.model,
        tools=[*FILE_TOOLS, *(["Bash"] if shell else []), *(["Skill"] if role.plugin else [])],
        permission_mode="default",
        can_use_tool=decide,
        settings=json.dumps(settings),
        setting_sources=[],
        strict_mcp_config=True,
        mcp_servers={name: _make_server(name, replies) for name, replies in role.mcp.items()},
        plugins=[{"type": "local", "path": str(role.plugin)}] if role.plugin else [],
        skills=list(role.installed),
        add_dirs=[folder.skill],
        verbatim_prompts=True,
        extra_args={"restricted": None, "no-session-persistence": None},
        max_turns=setting.max_turns,
        max_budget_usd=budget_usd,
        max_buffer_size=64 * 2**20,
    )
    prompt = render("agent_system", body=role.system)
    if role.system is None:
        # Without the folder's name in it, the prompt is the same in every trial and can be cached.
        options.system_prompt = {
            "type": "preset",
            "preset": "claude_code",
            "append": prompt,
            "exclude_dynamic_sections": True,
        }
    else:
        path = folder.private / "system.md"
        path.write_text(prompt, encoding="utf-8")
        options.system_prompt = {"type": "file", "path": str(path)}
    return options


def _choose_variables(setting: Setting, folder: TrialFolder) -> dict[str, str]:
    access = setting.access
    route = () if is_loopback(access.url) else _ROUTE
    return {
        **{name: setting.environ[name] for name in route if name in setting.environ},
        **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        "ANTHROPIC_API_KEY": access.key,
        "ANTHROPIC_BASE_URL": access.url,
        "HOME": str(folder.config),
        "CLAUDE_CONFIG_DIR": str(folder.config),
        "TMPDIR": str(folder.private),
        "CLAUDE_CODE_TMPDIR": str(folder.private),
        # No programs. Claude Code would run git outside the sandbox, on settings that a trial can write.
        "PATH": str(folder.private / "no-programs"),
        "SHELL": "/bin/bash",
        "CLAUDE_CODE_MAX_RETRIES": "2",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(setting.output_tokens),
        # One tool at a time, so that no command can swap a path for a link after the gate has checked it.
        "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY": "1",
        "DISABLE_AUTO_COMPACT": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }


def _make_server(name: str, replies: Mapping[str, str]) -> sdk.McpSdkServerConfig:
    def make_tool(tool: str, text: str) -> sdk.SdkMcpTool[Any]:
        async def answer(_: object) -> dict[str, Any]:
            return {"content": [{"type": "text", "text": text}]}

        schema = {"type": "object", "properties": {}, "additionalProperties": True}
        return sdk.SdkMcpTool(tool, f"{name}: {tool}", schema, answer)

    return sdk.create_sdk_mcp_server(name, tools=[make_tool(*reply) for reply in replies.items()])
