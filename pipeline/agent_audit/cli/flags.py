"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def _together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


json_flag = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, one object a line, and nothing else."
)
judge_flag = click.option("--judge", metavar="SPEC", help="The model that grades. [default: --model]")
call_flags = _together(
    click.option("--base-url", metavar="URL", help="The server of an openai: or anthropic: model."),
    click.option("--concurrency", type=int, default=8, show_default=True, metavar="N", help="Calls at once."),
    click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="The limit for each call."),
    click.option(
        "--budget", "budget_usd", type=float, metavar="USD", help="The most to spend. [default: 15]"
    ),
    click.option("--price", type=(float, float), metavar="IN OUT", help="Dollars per million tokens."),
)
model_flags = _together(
    click.option(
        "--model", metavar="SPEC", help="The model under test: anthropic:MODEL, openai:MODEL, local or mock."
    ),
    click.option("--writer", metavar="SPEC", help="The model that writes the suite. [default: --model]"),
    judge_flag,
    click.option(
        "--runner",
        type=click.Choice(["agent", "chat"]),
        help="With tools, or with the skill as system prompt.",
    ),
    call_flags,
)
home_flags = _together(
    click.option("--suite", type=PATH, metavar="FILE", help="Use this suite, not refs/schemas.json."),
    click.option("--run-dir", type=PATH, metavar="DIR", help="Where runs go; or, if named run-N, this run."),
)
