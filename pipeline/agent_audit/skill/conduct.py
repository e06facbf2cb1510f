"""How a skill's frontmatter says that it is to be run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.records.skill import Skill
from agent_audit.skill.frontmatter import split_frontmatter
from agent_audit.skill.read import split_tools

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_DENYING_KEYS = ("disallowed-tools", "disallowedTools")
_CLAUDES_TOOLS = (
    *(
        "Read",
        "Write",
        "Edit",
        "MultiEdit",
        "NotebookEdit",
        "Glob",
        "Grep",
        "LS",
        "Bash",
        "Agent",
        "Task",
        "Skill",
    ),
    *(
        "WebFetch",
        "WebSearch",
        "TodoWrite",
        "TaskCreate",
        "TaskGet",
        "TaskList",
        "TaskUpdate",
        "AskUserQuestion",
    ),
)
_RENAMED = {"Task": "Agent"}


@dataclass(frozen=True)
class Conduct:
    """`only` and `never` are tools by Claude Code's names. An entry of `never` may be narrowed, as Bash(rm *) is.

    `ignored` are the settings that no trial applies.
    """

    header: Mapping[str, Any] = field(default_factory=dict)
    only: tuple[str, ...] | None = None
    never: tuple[str, ...] = ()
    effort: str | None = None
    hooks: Mapping[str, Any] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()

    def list_unenforced(self, tools: Iterable[str]) -> list[str]:
        """What a program fails to apply, if it cannot take these tools away, or narrow any."""
        narrowed = [rule for rule in self.never if "(" in rule]
        kept = [*(tool for tool in tools if not self.allows(tool)), *narrowed]
        return [f"the ban on {' and '.join(kept)}"] if kept else []

    def allows(self, tool: str) -> bool:
        def covers(rule: str) -> bool:
            return fnmatchcase(tool, rule) or (rule.startswith("mcp__") and tool.startswith(f"{rule}__"))

        return (self.only is None or any(map(covers, self.only))) and not any(map(covers, self.never))


def read_conduct(skill: Skill | None) -> Conduct:
    """From the main file's own text, so that each arm has its version's."""
    if skill is None:
        return Conduct()
    try:
        front = split_frontmatter(skill.main.text or "", skill.path)
    except AuditError:
        front = None
    header = front.values if front else {}
    ignored = [
        key for key in ("model", "context", "agent", "skills") if header.get(key) not in (None, "inherit")
    ]
    only = None
    # A skill's `allowed-tools` spares the user a question, and forbids nothing.
    if skill.kind == "agent" and (listed := split_tools(header.get("tools"))) and "*" not in listed:
        names = tuple(_rename(tool.partition("(")[0]) for tool in listed)
        if any(name in _CLAUDES_TOOLS or name.startswith("mcp__") for name in names):
            only = names
        else:
            ignored.append("tools")
    never = tuple(
        _rename(rule.removesuffix("(*)")) for key in _DENYING_KEYS for rule in split_tools(header.get(key))
    )
    effort, hooks = str(header.get("effort")).lower(), header.get("hooks")
    ignored += ["effort"] * ("effort" in header and effort not in _EFFORTS)
    return Conduct(
        header,
        only,
        never,
        effort if effort in _EFFORTS else None,
        hooks if isinstance(hooks, dict) else {},
        tuple(ignored),
    )


def merge_hooks(sources: Iterable[Any]) -> dict[str, list[Any]]:
    """Each source maps events to lists of hooks. Anything else has none."""
    merged: dict[str, list[Any]] = {}
    for source in sources:
        for event, hooks in source.items() if isinstance(source, dict) else ():
            merged.setdefault(str(event), []).extend(hooks if isinstance(hooks, list) else ())
    return merged


def note_unapplied(settings: Iterable[str]) -> tuple[str, ...]:
    listed = ", ".join(dict.fromkeys(settings))
    return (
        (f"Not applied in these trials, so the skill may behave otherwise in use: {listed}.",)
        if listed
        else ()
    )


def _rename(tool: str) -> str:
    return _RENAMED.get(tool, tool)
