"""Tell the host what a command is waiting for."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

import click

from agent_audit.errors import WaitingError
from agent_audit.report.plain import printable
from agent_audit.text.phrases import count_of


def print_waiting(error: WaitingError, *, as_json: bool) -> None:
    if not as_json:
        click.echo(printable("\n".join(_describe(error))))
        return
    listed = [
        {"role": one.role, "request": str(one.request), "answer": str(one.answer)}
        | ({"again": one.problem} if one.problem else {})
        for one in error.waiting
    ]
    click.echo(json.dumps({"waiting": listed, "round": error.round}))


def describe_rounds(figures: Mapping[str, int]) -> str:
    return (
        f"Your agent will answer about {count_of(figures['requests'], 'request')} in "
        f"{count_of(figures['rounds'], 'round')}, with {count_of(figures['subagents'], 'subagent')}. "
        "A failure takes two more rounds to confirm."
    )


def _describe(error: WaitingError) -> Iterator[str]:
    roles = Counter(one.role for one in error.waiting)
    yield f"\nWAITING for round {error.round}: " + ", ".join(f"{n} {role}" for role, n in roles.items())
    for one in error.waiting:
        yield f"  {one.role:6} {one.request}" + (f" (again: {one.problem})" if one.problem else "")
    yield 'For the agent: start subagents, all at once, with "Read each of these files to its end and do what it says."'
    yield "Each trial needs a fresh subagent of its own. Up to ten files of any one other role can share one."
    yield "When they have all finished, run the same command again."
