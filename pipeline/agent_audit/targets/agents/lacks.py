"""Tell from a trial's tool calls what it went without, and real use has."""

import re
from collections.abc import Iterator, Sequence

from agent_audit.records.call import Job
from agent_audit.records.services import name_tool
from agent_audit.records.trial import ToolCall
from agent_audit.skill.plugin import UNDECLARED
from agent_audit.text.phrases import shorten

_INLINE_FAILED = "Shell command failed"
# What programs say when they meet the sandbox's walls.
_WALLS = {
    'a command needed the network, which no trial has (give it a stand-in under "commands" in the suite)': (
        r"Could not resolve host|unable to resolve host|Temporary failure (?:in name resolution|resolving)"
        r"|Network is unreachable|EAI_AGAIN|dial tcp: lookup|error connecting to api\.github\.com"
    ),
    "the agent could not write to the skill's folder, which is read-only in a trial": (
        r"(?m)^(?!.*/(?:usr|opt|etc|var)/).*(Read-only file system|EROFS)"
    ),
    "the agent's file tools were kept to its work folder": r"is out of reach\. Work in|--restricted confines",
}


def list_lacks(job: Job, calls: Sequence[ToolCall], absent_tools: Sequence[str]) -> Iterator[str]:
    if job.skill is None:
        return
    text = "\n".join(job.skill.texts.values())
    yield from _list_walls(job, calls)
    for call in (call for call in calls if call.failed):
        if call.name in absent_tools or _is_unserved(job, call.name, text):
            yield f"the agent called {shorten(call.name, 80)}, which the trial did not have"
        elif call.name in ("Skill", "Agent"):
            yield from _list_absent(job, call, text)


def _list_walls(job: Job, calls: Sequence[ToolCall]) -> Iterator[str]:
    """A pipe hides a command's failure. Words that the case itself holds, as a log may, show nothing."""
    results = "\n".join(call.result for call in calls if call.failed or call.name == "Bash")
    for clause, sign in _WALLS.items():
        if found := set(re.findall(sign, results)):
            own = repr((job.case, job.inputs, job.stand_ins, job.skill and job.skill.texts))
            yield from [clause] * any(words not in own for words in found)


def _is_unserved(job: Job, tool: str, text: str) -> bool:
    """The skill names it, and its server has no stand-in and was not left unconnected on purpose."""
    servers = (name_tool(server, "") for server in (*job.stand_ins.mcp, *job.case.mcp))
    return (
        tool.startswith("mcp__") and tool.rpartition("__")[2] in text and not tool.startswith(tuple(servers))
    )


def _list_absent(job: Job, call: ToolCall, text: str) -> Iterator[str]:
    """A skill or an agent that was sought in vain. A whole plugin that lacks one of its own is at fault."""
    assert job.skill is not None
    plugin = job.provisions.plugin
    asked = str(call.input.get("skill") or call.input.get("subagent_type") or "")
    owner, _, name = asked.rpartition(":")
    is_whole = plugin and plugin.name != UNDECLARED and owner in ("", plugin.name)
    is_other = name in text and name not in ("", job.skill.name, job.skill.root.name)
    if _INLINE_FAILED in call.result:
        yield f"the inline shell of `{shorten(asked, 80)}` failed here, so that skill did not load"
    elif is_other and (not is_whole or (plugin and name in plugin.left_out)):
        yield f"`{shorten(asked, 80)}`, which the skill names, is not installed beside it"
