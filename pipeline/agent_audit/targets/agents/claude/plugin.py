"""Install skills as a Claude Code plugin, so that the agent may choose them by itself."""

import json
from collections.abc import Sequence
from pathlib import Path

from agent_audit.records.skill import Skill
from agent_audit.records.trial import ToolCall
from agent_audit.sandbox.workspace import SetupError, write_skill
from agent_audit.targets.agents.claude.transcript import Transcript
from agent_audit.text.phrases import slug

_PLUGIN = "local"


def install(skills: Sequence[Skill], plugin: Path) -> dict[str, Skill]:
    """Write the plugin, and return its skills by the names under which the agent is shown them."""
    (plugin / ".claude-plugin").mkdir(parents=True)
    (plugin / ".claude-plugin" / "plugin.json").write_text(json.dumps({"name": _PLUGIN}))
    installed: dict[str, Skill] = {}
    for skill in skills:
        if skill.kind != "skill":
            raise SetupError(f"{skill.name} is an agent file, and only a skill can be triggered")
        name = slug(skill.name, 64) or "skill"
        while f"{_PLUGIN}:{name}" in installed:
            name += "-2"
        home = plugin / "skills" / name
        write_skill(skill, home)
        (home / skill.main.path).rename(home / "SKILL.md")
        installed[f"{_PLUGIN}:{name}"] = skill
    return installed


def list_uses(transcript: Transcript, installed: dict[str, Skill]) -> tuple[ToolCall, ...]:
    """One call for each of the skills that the agent chose, unless Claude Code turned the choice down."""
    # Claude Code also takes the name without the plugin's, and the name in the frontmatter.
    names = {skill.name: skill.name for skill in installed.values()}
    names |= {listed.removeprefix(f"{_PLUGIN}:"): skill.name for listed, skill in installed.items()}
    asked = [
        str(call.input.get("skill")).strip().removeprefix("/").removeprefix(f"{_PLUGIN}:")
        for call in transcript.calls.values()
        if call.name == "Skill" and not call.failed
    ]
    used = dict.fromkeys(names[name] for name in asked if name in names)
    return tuple(ToolCall(name="Skill", input={"skill": name}) for name in used)
