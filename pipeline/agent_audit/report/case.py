"""A case as terminal text, so that a person sees what enters their suite."""

from collections.abc import Iterator

from agent_audit.records.services import StandIns, name_tool
from agent_audit.records.suite import Case
from agent_audit.text.phrases import shorten


def list_case_lines(case: Case) -> Iterator[str]:
    yield f"  request: {shorten(case.prompt, 1000)}"
    for fact in case.user.facts if case.user else ():
        yield f"  the user knows: {shorten(fact, 400)}"
    for name, text in case.inputs.items():
        yield f"  file {name}: {shorten(text, 120)}"
    if case.setup:
        yield f"  set-up: {shorten(case.setup, 400)}"
    for program, replies in case.commands.items():
        for one in replies:
            yield f"  stand-in for {program} {one.match}".rstrip() + f": {shorten(one.stdout, 120)}"
    for server, tools in StandIns().overlay(case.mcp, {}).mcp.items():
        for name, reply in ((name, reply) for name, tool in tools.items() for reply in tool.replies):
            yield f"  stand-in for {name_tool(server, name)}: {shorten(reply.text, 120)}"
    for assertion in case.real_assertions:
        yield f"  expects: {shorten(assertion.text, 300)}"
