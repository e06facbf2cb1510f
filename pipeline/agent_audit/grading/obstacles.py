"""Say why a target cannot test a case or an assertion."""

import re

from agent_audit.checks.decide import needs_tools
from agent_audit.records.call import Profile
from agent_audit.records.options import DEFAULT_MODEL
from agent_audit.records.services import StandIns
from agent_audit.records.suite import Assertion, Case, Need

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "firefox")
_NO_STAND_INS = StandIns()
# By any of its three names. Claude Code's own tools start with a capital.
_MCP_TOOL = re.compile(r"(?:mcp__.+?__|[^:]+:|(?=[a-z]))(.+)")


def suggest_agent(target: Profile) -> str:
    """How to get what a target with no tools lacks."""
    if target.in_rounds:
        return (
            f"With an API key, `agent-audit run PATH --model {DEFAULT_MODEL}` has tools, a shell and vision."
        )
    return "The agent runner (--model anthropic:MODEL) has tools, a shell and vision."


def gives(need: Need, target: Profile, stand_ins: StandIns) -> bool:
    """Whether a trial with these stand-ins has it."""
    has_tools = "tools" in target.abilities
    if need == "browser":
        from agent_audit.sandbox.bubblewrap import find_program

        return target.sandboxed and any(map(find_program, _BROWSERS))
    given: dict[Need, object] = {
        "dialogue": target.sees_skill,
        "mcp": has_tools and stand_ins.mcp,
        "network": has_tools and stand_ins,
        "skills": has_tools,
    }
    return bool(given.get(need, need in target.abilities))


def is_provided_for(case: Case) -> bool:
    """Its author has said what it needs, so whatever else its trials lack is no excuse."""
    return bool(set(case.needs) - {"dialogue"} or case.mcp or case.commands or not case.rules.may_be_excused)


def find_obstacle(case: Case, target: Profile, shared: StandIns = _NO_STAND_INS) -> str | None:
    """`shared` are the suite's stand-ins."""
    implied: dict[Need, object] = {
        "vision": case.image,
        "shell": case.setup or case.commands,
        "tools": case.mcp,
    }
    needs = [need for need in case.needs if not (need == "mcp" and case.mcp)]
    needs += [need for need, sign in implied.items() if sign]
    stand_ins = shared.overlay(case.mcp, case.commands)
    if lacking := [need for need in dict.fromkeys(needs) if not gives(need, target, stand_ins)]:
        remedy = "" if "tools" in target.abilities else f" {suggest_agent(target)}"
        if "tools" in target.abilities and {"mcp", "network"} & {*lacking}:
            remedy = ' Give the suite stand-ins under "mcp" or "commands", or correct the case\'s "needs".'
        return f"not testable here: it needs {' and '.join(lacking)}, which {target.label} lacks.{remedy}"
    if (case.setup or case.commands) and not target.sandboxed:
        return "not testable here: a set-up script or a stand-in command needs the bubblewrap sandbox."
    reasons = [why_untestable(assertion, target) for assertion in case.real_assertions]
    return reasons[0] if reasons and all(reasons) else None


def why_untestable(assertion: Assertion, target: Profile) -> str | None:
    if assertion.unsupported:
        return f"not testable here: {assertion.unsupported}"
    if (check := assertion.check) is None:
        return None
    if needs_tools(check) and "tools" not in target.abilities:
        remedy = suggest_agent(target)
        return f"not testable here: it checks files or tool calls, and {target.label} has no tools. {remedy}"
    for tool in _list_tools(assertion):
        if tool in target.absent_tools or (
            tool == "Bash" and target.program and "shell" not in target.abilities
        ):
            return f"not testable here: it checks the tool {tool}, which {target.label} lacks."
    if check.kind == "command" and not target.sandboxed:
        return f"not testable here: it runs a command, and {target.label} has no sandbox."
    return None


def find_unserved_tool(assertion: Assertion, stand_ins: StandIns) -> str | None:
    """An MCP tool that the assertion wants called, and that no trial had."""
    if assertion.check is None or assertion.check.max == 0:
        return None
    served = {tool for tools in stand_ins.mcp.values() for tool in tools}
    named = (_MCP_TOOL.fullmatch(tool) for tool in _list_tools(assertion))
    return next((found[0] for found in named if found and found[1] not in served), None)


def _list_tools(assertion: Assertion) -> tuple[str, ...]:
    if (check := assertion.check) is None or not check.kind.startswith("tool_"):
        return ()
    return check.value if isinstance(check.value, tuple) else (str(check.value),)
