"""A plugin on disk: the skill `plan`, with a sibling, an agent, a command, a script and a hook."""

import json
from pathlib import Path


def page(name, body, header=""):
    return f"---\nname: {name}\ndescription: Use for {name}.\n{header}---\n{body}\n"


def hook(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


PLAN = "Run `bash ${CLAUDE_PLUGIN_ROOT}/scripts/total.sh` for $ARGUMENTS, and then use desk:write."
DESK = {
    ".claude-plugin/plugin.json": '{"name": "desk"}',
    "scripts/total.sh": "echo total 42\n",
    "skills/plan/SKILL.md": page("plan", PLAN),
    "skills/write/SKILL.md": page(
        "write", "Write it by style.md and ../plan/SKILL.md.", "model: claude-opus-5-6\n"
    ),
    "skills/write/style.md": "Be brief.",
    "agents/checker.md": page("checker", "You check ${CLAUDE_PLUGIN_ROOT}/shared/list.md twice."),
    "shared/list.md": "The list.",
    "commands/ship.md": "Ship it now.",
    "hooks/hooks.json": json.dumps(
        {"hooks": hook("SessionStart", "sh ${CLAUDE_PLUGIN_ROOT}/hooks/run greet")}
    ),
    "hooks/run": 'sh "$CLAUDE_PLUGIN_ROOT/hooks/$1"\n',
    "hooks/greet": "echo Welcome to the desk\n",
}


def write_files(root: Path, files) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root
