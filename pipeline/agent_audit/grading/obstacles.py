"""Say why a target cannot test a case or an assertion."""

from agent_audit.checks.decide import needs_tools
from agent_audit.records.call import Profile
from agent_audit.records.options import DEFAULT_MODEL
from agent_audit.records.suite import Ability, Assertion, Case


def suggest_agent(target: Profile) -> str:
    """How to get what a target with no tools lacks."""
    if target.in_rounds:
        return (
            f"With an API key, `agent-audit run PATH --model {DEFAULT_MODEL}` has tools, a shell and vision."
        )
    return "The agent runner (--model anthropic:MODEL) has tools, a shell and vision."


def find_obstacle(case: Case, target: Profile) -> str | None:
    implied: dict[Ability, object] = {
        "vision": case.image,
        "shell": case.setup or case.commands,
        "tools": case.mcp,
    }
    needs = [need for need in case.needs if not (need == "mcp" and case.mcp)]
    needs += [need for need, sign in implied.items() if sign]
    if lacking := [need for need in dict.fromkeys(needs) if need not in target.abilities]:
        remedy = "" if "tools" in target.abilities else f" {suggest_agent(target)}"
        return f"not testable here: it needs {' and '.join(lacking)}, which {target.label} lacks.{remedy}"
    if (case.setup or case.commands) and not target.sandboxed:
        return "not testable here: a set-up script or a stand-in command needs the bubblewrap sandbox."
    reasons = [why_untestable(assertion, target) for assertion in case.real_assertions]
    return reasons[0] if reasons and all(reasons) else None


def why_untestable(assertion: Assertion, target: Profile) -> str | None:
    if assertion.unsupported:
        return f"not testable here: {assertion.unsupported}"
    if assertion.check is not None and needs_tools(assertion.check) and "tools" not in target.abilities:
        remedy = suggest_agent(target)
        return f"not testable here: it checks files or tool calls, and {target.label} has no tools. {remedy}"
    if (
        assertion.check is not None
        and assertion.check.kind == "tool_used"
        and assertion.check.value in target.absent_tools
    ):
        return f"not testable here: it checks the tool {assertion.check.value}, which {target.label} lacks."
    if assertion.check is not None and assertion.check.kind == "command" and not target.sandboxed:
        return f"not testable here: it runs a command, and {target.label} has no sandbox."
    return None
