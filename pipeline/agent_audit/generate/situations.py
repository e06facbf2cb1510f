"""The writer's part in an agent's sandbox: packages, programs, a set-up script and stand-in commands."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_audit.generate.answers import CaseAnswer, ClaimsAnswer
from agent_audit.prompts.render import render
from agent_audit.records.call import Job, Provisions
from agent_audit.records.services import McpTool, Program, Servers, StandIn, StandIns, ToolReply, name_tool
from agent_audit.records.suite import Case, Package


def read_supplies(answers: Sequence[ClaimsAnswer]) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """The packages and the programs that the writer named. The programs are None if it did not say."""
    packages = _keep_valid(Package, (name for answer in answers for name in answer.packages))
    programs = _keep_valid(Program, (name for answer in answers for name in answer.programs))
    return packages, programs if any("programs" in answer.model_fields_set for answer in answers) else None


def read_situation(answer: CaseAnswer) -> dict[str, Any]:
    """The fields of a case that only a target with a shell can use."""
    commands: dict[str, tuple[StandIn, ...]] = {}
    for one in (one for one in answer.stand_ins if not one.command.startswith("mcp__")):
        for name in _keep_valid(Program, [one.command]):
            canned = StandIn(match=one.match, stdout=one.stdout, exit_code=one.exit_code % 256)
            commands[name] = (*commands.get(name, ()), canned)
    programs = _keep_valid(Program, answer.programs) if "programs" in answer.model_fields_set else None
    return {"setup": answer.setup.strip() or None, "commands": commands, "programs": programs}


def read_tool_replies(answer: CaseAnswer, shared: StandIns) -> Servers:
    """The case's own replies of the suite's MCP tools, and the servers that it wants not connected."""
    servers: Servers = {}
    for server, tools in shared.mcp.items():
        for tool in tools:
            own = (one for one in answer.stand_ins if one.command.strip() == name_tool(server, tool))
            if replies := [ToolReply(match=r.match, text=r.stdout, error=bool(r.exit_code)) for r in own]:
                servers.setdefault(server, {})[tool] = McpTool(replies=tuple(replies))
        if any(one.command.strip() == f"mcp__{server}" for one in answer.stand_ins):
            servers[server] = {}
    return servers


async def ask_for_repair(case: Case, provisions: Provisions) -> str | None:
    """What to tell the writer, if the case's set-up fails."""
    if case.setup is None:
        return None
    from agent_audit.sandbox.rehearsal import SETUP_TIMEOUT_S, try_setup

    inputs = {name: text.encode(errors="replace") for name, text in case.inputs.items()}
    problem = await try_setup(Job(case, None, SETUP_TIMEOUT_S, inputs=inputs, provisions=provisions))
    return problem and render("repair_setup", case=case, problem=problem)


def _keep_valid(kind: Any, names: Iterable[str]) -> tuple[str, ...]:
    valid = []
    for name in dict.fromkeys(name.strip() for name in names):
        try:
            valid.append(TypeAdapter(kind).validate_python(name))
        except ValidationError:
            continue
    return tuple(valid)
