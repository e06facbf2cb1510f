"""The claude-agent-sdk options that isolate and cap one agent. Importing this module loads the SDK."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import claude_agent_sdk as sdk

from agent_audit.errors import AuditError
from agent_audit.models.endpoint import Access, is_loopback
from agent_audit.prompts.render import render
from agent_audit.records.call import Price, Profile
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.stand_ins.mcp_server import make_server
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.skill.conduct import Conduct
from agent_audit.targets.agents.claude.own_sandbox import OwnSandbox
from agent_audit.targets.agents.claude.permissions import (
    CONFIG_FOLDER,
    FILE_TOOLS,
    PLUGIN_FOLDER,
    TASK_TOOLS,
    DeniedError,
    Gate,
)
from agent_audit.targets.agents.claude.questions import QUESTION_TOOL, Questions
from agent_audit.targets.agents.driver import AgentTask

if TYPE_CHECKING:
    from agent_audit.targets.agents.gateway.server import Gateway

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
# The user's proxy and certificates. Claude Code gets these; the agent's commands do not.
_NETWORK = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
_SET_BY_SDK = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDE_AGENT_SDK_VERSION": sdk.__version__,
    "CLAUDE_CODE_SDK_READS_SESSION_STATE": "1",
}
# The SDK first asks the program for its version, which needs no second sandbox for the binary that it bundles.
_ANSWER_VERSION = ("/bin/sh", "-c", 'for last; do :; done; [ "$last" = -v ] || exec "$@"', "sh")
_PROGRAMS = "programs"
# What Claude Code charges against its spending cap for a model that it does not know.
_GUESSED_PRICE = Price(input_usd=4, output_usd=20)


@dataclass(frozen=True)
class ClaudeSettings:
    """What all the trials of one target share. Claude Code counts at `list_price`, and we at the profile's."""

    model: str
    profile: Profile
    list_price: Price | None
    access: Access
    environ: Mapping[str, str] = field(repr=False)
    binary: Path
    own_sandbox: OwnSandbox | None

    def convert_budget(self, budget_usd: float) -> float | None:
        """A cap at our price, in the dollars in which Claude Code counts. A free model needs none."""
        ours, theirs = self.profile.price, self.list_price or _GUESSED_PRICE
        if ours is None:
            return budget_usd
        ratio = max(ours.input_usd / theirs.input_usd, ours.output_usd / theirs.output_usd)
        return budget_usd / ratio if ratio else None


def find_binary() -> Path:
    """The bundled program only: the SDK would fall back on whichever `claude` the user has installed."""
    binary = Path(sdk.__file__).with_name("_bundled") / "claude"
    if not binary.is_file():
        raise AuditError("claude-agent-sdk has no Claude Code binary for this platform. Use --runner chat.")
    return binary


def build_options(
    settings: ClaudeSettings,
    task: AgentTask,
    folder: TrialFolder,
    sandbox: Sandbox | None,
    gateway: "Gateway | None",
    questions: Questions | None = None,
) -> sdk.ClaudeAgentOptions:
    (folder.agent / CONFIG_FOLDER).mkdir()
    sign_in = _choose_sign_in(settings, gateway)
    variables = _choose_variables(settings, folder) | sign_in
    shell: Callable[[str], str] | None
    is_confined = sandbox is not None and gateway is not None
    if sandbox is not None and gateway is not None:
        binary, shell = settings.binary, str
        inside = variables | _SET_BY_SDK
        command = gateway.confine(
            sandbox, [str(binary)], read=[binary], write=[folder.agent], variables=inside
        )
    else:
        variables |= _choose_outside_variables(folder)
        command = folder.supervise([str(settings.binary)], "session", [*variables, *_SET_BY_SDK])
        shell = _confine_commands(settings.own_sandbox, folder, sandbox)
    gate = Gate(folder, shell, is_confined)

    async def decide(
        tool: str, given: dict[str, Any], context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        try:
            if tool == QUESTION_TOOL and questions is not None:
                return sdk.PermissionResultAllow(
                    updated_input=await questions.ask(context.tool_use_id, given)
                )
            return sdk.PermissionResultAllow(updated_input=gate.admit(tool, given))
        except DeniedError as error:
            return sdk.PermissionResultDeny(message=str(error))

    lasting = Conduct() if task.system is None else task.conduct
    # An "ask" rule outranks every grant, a skill's own included, and a failed callback is a denial.
    # A PreToolUse hook would not do: when it fails, the call goes ahead.
    permissions = {"ask": [*FILE_TOOLS, "Agent"], "allow": [], "deny": list(lasting.never)}
    # Inside the sandbox every command is allowed, and a sibling's inline shell cannot wait for leave.
    permissions["allow" if is_confined else "ask"].append("Bash")
    # A trigger test has an empty folder, in which a failing command would keep the chosen skill from loading.
    is_inert = not is_confined or bool(task.installed)
    rules = {
        "permissions": permissions,
        "attribution": {"commit": "", "pr": ""},
        "hooks": task.conduct.hooks,
        "disableAllHooks": is_inert,
        "disableSkillShellExecution": is_inert,
    }
    tools = [*FILE_TOOLS, *TASK_TOOLS, "Agent", "Skill", QUESTION_TOOL, *(["Bash"] if shell else [])]
    skills = list(task.installed)
    if plugin := task.plugin:
        skills += [f"{plugin.name}:{name}" for name in (*plugin.skills, *plugin.commands)]
    if settings.own_sandbox is not None:
        rules["sandbox"] = settings.own_sandbox.list_settings(folder, task.hidden, sign_in)
    # Where the gateway knows the price, it holds the cap.
    counts_itself = gateway is None or settings.profile.price is None
    options = sdk.ClaudeAgentOptions(
        cli_path=folder.write_launcher("claude", [*_ANSWER_VERSION, *command]),
        cwd=folder.work,
        env=variables,
        model=settings.model,
        tools=[tool for tool in tools if lasting.allows(tool)],
        effort=cast("sdk.EffortLevel | None", task.conduct.effort),
        permission_mode="default",
        can_use_tool=decide,
        settings=json.dumps(rules),
        setting_sources=[],
        strict_mcp_config=True,
        mcp_servers={
            name: sdk.McpSdkServerConfig(type="sdk", name=name, instance=make_server(task.responder, name))
            for name in task.responder.stand_ins.mcp
        },
        plugins=[{"type": "local", "path": str(folder.agent / PLUGIN_FOLDER)}] if skills or plugin else [],
        skills=skills,
        add_dirs=[folder.skill_tree, *([folder.home, Path("/tmp")] if is_confined else [])],
        verbatim_prompts=True,
        include_hook_events=True,
        extra_args={"restricted": None, "no-session-persistence": None},
        max_turns=task.max_turns,
        max_budget_usd=settings.convert_budget(task.budget_usd) if counts_itself else None,
        max_buffer_size=64 * 2**20,
    )
    prompt = render("agent_system", body=task.system)
    if task.system is None:
        # Without the folder's name in it, the prompt is the same in every trial and can be cached.
        options.system_prompt = {
            "type": "preset",
            "preset": "claude_code",
            "append": prompt,
            "exclude_dynamic_sections": True,
        }
    else:
        path = folder.agent / "system.md"
        path.write_text(prompt, encoding="utf-8")
        options.system_prompt = {"type": "file", "path": str(path)}
    return options


def _choose_sign_in(settings: ClaudeSettings, gateway: "Gateway | None") -> dict[str, str]:
    if gateway is not None:
        return {"ANTHROPIC_API_KEY": gateway.key, "ANTHROPIC_BASE_URL": gateway.url}
    network = () if is_loopback(settings.access.url) else _NETWORK
    proxies = {name: settings.environ[name] for name in network if name in settings.environ}
    return {**proxies, **settings.access.variables}


def _choose_variables(settings: ClaudeSettings, folder: TrialFolder) -> dict[str, str]:
    return {
        **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        "CLAUDE_CONFIG_DIR": str(folder.agent / CONFIG_FOLDER),
        "CLAUDE_CODE_TMPDIR": str(folder.agent),
        "SHELL": "/bin/bash",
        "CLAUDE_CODE_MAX_RETRIES": "2",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(settings.profile.output_tokens),
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(settings.profile.context_tokens),
        "CLAUDE_CODE_SUBAGENT_MODEL": settings.model,
        **{f"ANTHROPIC_DEFAULT_{size}_MODEL": settings.model for size in ("HAIKU", "SONNET", "OPUS")},
        # One tool at a time, so that no command can swap a path for a link after the gate has checked it.
        "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY": "1",
        "DISABLE_AUTO_COMPACT": "1",
        # Without this one, Claude Code ignores the context that is given for a model that it knows.
        "DISABLE_COMPACT": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }


def _choose_outside_variables(folder: TrialFolder) -> dict[str, str]:
    return {
        "HOME": str(folder.agent / CONFIG_FOLDER),
        "TMPDIR": str(folder.agent),
        # If it found git, Claude Code would run it outside the sandbox, on settings that a trial can write.
        "PATH": str(folder.private / _PROGRAMS),
    }


def _confine_commands(
    own: OwnSandbox | None, folder: TrialFolder, sandbox: Sandbox | None
) -> Callable[[str], str] | None:
    """For a Claude Code that runs outside our sandbox."""
    if own is not None:
        own.link_programs(folder.private / _PROGRAMS)
        return lambda script: own.write_preamble(folder) + script
    if sandbox is None:
        return None
    launcher = folder.write_launcher("shell", sandbox.shell(folder))

    def confine(script: str) -> str:
        folder.clear_mount_points()
        return f"{shlex.join([str(launcher), script])} </dev/null"

    return confine
