"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
# The key of the command line as it was typed, in the context's `meta`.
ARGUMENTS = "agent_audit.arguments"


def _together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def judge_flag(default: str) -> Callable[[Function], Function]:
    return click.option("--judge", metavar="SPEC", help=f"The model that grades. [default: {default}]")


json_flag = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, one object a line, and nothing else."
)
call_flags = _together(
    click.option("--base-url", metavar="URL", help="The server of an openai:, gemini: or anthropic: model."),
    click.option("--concurrency", type=int, default=8, show_default=True, metavar="N", help="Calls at once."),
    click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="The limit for each call."),
    click.option(
        "--budget", "budget_usd", type=float, metavar="USD", help="The most to spend. [default: 15]"
    ),
    click.option("--price", type=(float, float), metavar="IN OUT", help="Dollars per million tokens."),
    click.option(
        "--max-tokens", type=int, metavar="N", help="The most that one call may write, with reasoning."
    ),
    click.option("--context", type=int, metavar="N", help="How many tokens the model's server can hold."),
)
runner_flag = _together(
    click.option(
        "--runner",
        type=click.Choice(["agent", "chat", "codex", "gemini", "opencode"]),
        help="The agent program (agent is Claude Code), or chat, which has the skill as system prompt and no tools.",
    ),
    click.option(
        "--trial-budget",
        "trial_budget_usd",
        type=float,
        metavar="USD",
        help="The most that an agent may spend on one trial. [default: by price, 3 on Sonnet]",
    ),
    click.option(
        "--max-turns",
        type=int,
        metavar="N",
        help="The most steps an agent may take for one message. [default: 100]",
    ),
)
model_flags = _together(
    click.option(
        "--model",
        metavar="SPEC",
        help="The model under test: anthropic:MODEL, openai:MODEL, gemini:MODEL, host, local or mock.",
    ),
    click.option("--mock", is_flag=True, help="The same as --model mock."),
    click.option("--writer", metavar="SPEC", help="The model that writes the suite. [default: --model]"),
    judge_flag("--model"),
    runner_flag,
    call_flags,
)
suite_flag = click.option("--suite", type=PATH, metavar="FILE", help="Use this suite, not refs/schemas.json.")
run_dir_flag = click.option(
    "--run-dir", type=PATH, metavar="DIR", help="Where the runs are; or, if named run-N, this run."
)
home_flags = _together(suite_flag, run_dir_flag)
no_cache_flag = click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
