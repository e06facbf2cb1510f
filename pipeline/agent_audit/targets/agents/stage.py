"""Load a trial's skill as Claude Code would, once its folder is ready, and say what could not be had."""

import json
import re
from dataclasses import dataclass, replace

from agent_audit.records.call import Job
from agent_audit.records.services import StandIns, name_tool
from agent_audit.records.skill import Skill
from agent_audit.records.trial import Answer
from agent_audit.sandbox.bubblewrap import Sandbox
from agent_audit.sandbox.skill_tree import list_variables, locate_page
from agent_audit.sandbox.stand_ins.commands import serve_commands
from agent_audit.sandbox.stand_ins.responder import Responder
from agent_audit.sandbox.trial_folder import SetupError, TrialFolder
from agent_audit.skill.conduct import Conduct, merge_hooks, note_unapplied, read_conduct
from agent_audit.skill.placeholders import fill_variables, split_inline_shell, take_arguments
from agent_audit.skill.read import split_tools
from agent_audit.targets.agents.driver import Driver
from agent_audit.targets.agents.lacks import list_lacks
from agent_audit.text.markdown import INLINE_SHELL
from agent_audit.text.phrases import shorten, shorten_start

_SUBAGENTS = re.compile(r"(?i)\bsub-?agent")
# Claude Code takes exit code 1 from these for an answer.
_SEARCH = re.compile(r"(?:\A|[|;&\n])\s*(?:git +)?(?:[ef]?grep|rg|find|diff|test|\[)\s[^|;\n]*\Z")
_OUTPUT_BYTES = 30_000
_OUTLASTED = (
    "`disallowed-tools` held for the whole conversation, and Claude Code lifts it at the user's next message"
)
_LACKED = (
    "Some trials lacked something that real use has, so their failures do not count, and their passes show less. "
    "The report names it beside each."
)


@dataclass(frozen=True)
class Stage:
    """`skill` has its placeholders filled in, and `conduct` has the hooks to run, the plugin's included."""

    skill: Skill | None
    conduct: Conduct
    responder: Responder
    unapplied: tuple[str, ...]
    withheld: tuple[str, ...]

    def remark_on(self, answer: Answer, job: Job, driver: Driver) -> Answer:
        # A trial has no web tools to lose.
        lost = [rule for rule in self.conduct.never if not rule.startswith("Web")]
        outlasted = job.skill and job.skill.kind == "skill" and not driver.is_claude_code and lost
        withheld = (
            *answer.withheld,
            *self.responder.unanswered,
            *self.withheld,
            *[_OUTLASTED] * bool(outlasted and len(answer.turns) > 1),
            *list_lacks(job, answer.tool_calls, driver.profile.absent_tools),
        )
        notes = (*note_unapplied(self.unapplied), *answer.notes, *[_LACKED] * bool(job.skill and withheld))
        return answer.model_copy(update={"withheld": tuple(dict.fromkeys(withheld)), "notes": notes})


async def set_stage(job: Job, folder: TrialFolder, driver: Driver, sandbox: Sandbox | None) -> Stage:
    """`sandbox` is None unless the whole program runs in it. Raises `SetupError`."""
    skill, plugin, conduct = job.skill, job.provisions.plugin, read_conduct(job.skill)
    is_agent = skill is not None and skill.kind == "agent"
    # Claude Code applies a skill's bans itself, and lifts them in time.
    keeps_all = driver.is_claude_code and not is_agent
    responder = Responder(job.stand_ins if keeps_all else _keep_allowed(job.stand_ins, conduct))
    variables = list_variables(folder, folder.skill, conduct.effort)
    runs_hooks = driver.is_claude_code and sandbox is not None
    lacking = {
        "hooks": conduct.hooks and not runs_hooks,
        "inline shell": skill and skill.kind == "skill" and not sandbox and INLINE_SHELL.search(skill.body),
    }
    missed = [name for name, is_lacking in lacking.items() if is_lacking]
    ignored = [key for key in conduct.ignored if not (is_agent and key == "skills")]
    unapplied = [*ignored, *driver.list_unapplied(conduct), *missed]
    if skill and "Agent" in driver.profile.absent_tools and _SUBAGENTS.search(skill.body):
        unapplied.append("subagents")
    if plugin:
        unapplied += ["the plugin's hooks"] * bool(plugin.hooks and not runs_hooks)
        unapplied += [f"the siblings {shorten(', '.join(plugin.left_out), 200)}"] * bool(plugin.left_out)
    # In use, too, a program that has no hooks does without them.
    withheld = [
        f"the skill's {name} did not run, for want of a sandbox around the whole program"
        for name in missed
        if driver.is_claude_code
    ]
    if skill is not None:
        async with serve_commands(folder, sandbox, responder):
            skill = await _load(skill, job.case.prompt, conduct, variables, folder, sandbox)
        for name in split_tools(conduct.header.get("skills")) if is_agent else ():
            if page := plugin and plugin.skills.get(name.rpartition(":")[2]):
                skill = _preload(skill, page, folder)
            else:
                withheld.append(
                    f"`{shorten(name, 80)}`, which the agent starts with, is not installed beside it"
                )
        withheld += ["`${user_config}` was not filled in, since a trial has no user's settings"] * (
            "${user_config." in skill.body
        )
    # A skill is loaded after its session has started.
    own = {event: hooks for event, hooks in conduct.hooks.items() if event != "SessionStart"}
    hooks = json.dumps(merge_hooks([plugin and plugin.hooks, own]) if runs_hooks else {}, default=str)
    escaped = {name: json.dumps(value)[1:-1] for name, value in variables.items()}
    return Stage(
        skill,
        replace(conduct, hooks=json.loads(fill_variables(hooks, escaped))),
        responder,
        tuple(unapplied),
        tuple(withheld),
    )


def _keep_allowed(stand_ins: StandIns, conduct: Conduct) -> StandIns:
    servers = {
        server: {name: tool for name, tool in tools.items() if conduct.allows(name_tool(server, name))}
        for server, tools in stand_ins.mcp.items()
    }
    return replace(stand_ins, mcp={server: tools for server, tools in servers.items() if tools})


def _preload(agent: Skill, page: str, folder: TrialFolder) -> Skill:
    path = locate_page(page, folder)
    text = f"{agent.main.text}\n\nBase directory for this skill: {path.parent}\n\n{path.read_text(encoding='utf-8')}"
    return agent.with_texts({agent.main.path: text})


async def _load(
    skill: Skill,
    message: str,
    conduct: Conduct,
    variables: dict[str, str],
    folder: TrialFolder,
    sandbox: Sandbox | None,
) -> Skill:
    """The commands are found first, so that the user's message can add none."""
    pieces = split_inline_shell(skill.body) if sandbox and skill.kind == "skill" else [skill.body]
    fill = take_arguments(skill, conduct.header, message)
    pieces = [fill(fill_variables(piece, variables)) for piece in pieces]
    for number in range(1, len(pieces), 2):
        assert sandbox is not None
        pieces[number] = await _run_inline(pieces[number], folder, sandbox)
    if (body := "".join(pieces)) == skill.body:
        return skill
    text = (skill.main.text or "").removesuffix(skill.body) + body
    if skill.kind == "skill":
        (folder.skill / skill.main.path).write_text(text, encoding="utf-8", errors="replace")
    return skill.with_texts({skill.main.path: text.encode(errors="replace").decode()})


async def _run_inline(command: str, folder: TrialFolder, sandbox: Sandbox) -> str:
    code, output = await sandbox.run(folder, ["/bin/bash", "-c", command.replace("\0", "")], _OUTPUT_BYTES)
    if code > bool(_SEARCH.search(command)) or code < 0:
        raise SetupError(
            f"the skill's inline shell `{shorten(command, 80)}` exited with {code}, so Claude Code would not load "
            f"it: {shorten_start(output, 160)} Mend the command, or give the case what it needs."
        )
    return output.strip()
