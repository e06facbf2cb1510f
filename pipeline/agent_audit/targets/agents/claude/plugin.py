"""Install skills as a Claude Code plugin, so that the agent may choose them by itself."""

import json
from collections.abc import Mapping, Sequence

from agent_audit.records.skill import Skill
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.sandbox.workspace import write_skill
from agent_audit.targets.agents.transcript import Transcript
from agent_audit.text.phrases import slug

PLUGIN_FOLDER = "plugin"
_PLUGIN = "local"


def install_skills(skills: Sequence[Skill], folder: TrialFolder) -> dict[str, Skill]:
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


def list_used_skills(transcript: Transcript, installed: Mapping[str, Skill]) -> list[str]:
    # Claude Code also takes the name without the plugin's, and the name in the frontmatter.
    names = {skill.name: skill.name for skill in installed.values()}
    names |= {listed.removeprefix(f"{_PLUGIN}:"): skill.name for listed, skill in installed.items()}
    asked = [
        str(call.input.get("skill")).strip().removeprefix("/").removeprefix(f"{_PLUGIN}:")
        for call in transcript.calls.values()
        if call.name == "Skill" and not call.failed
    ]
    return list(dict.fromkeys(names[name] for name in asked if name in names))
