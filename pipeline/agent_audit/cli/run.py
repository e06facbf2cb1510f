"""`agent-audit run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, home_flags, json_flag, model_flags


@click.command("run")
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option(
    "--mode",
    type=click.Choice(["flash", "comprehensive"]),
    default="flash",
    show_default=True,
    help="Comprehensive writes more cases, repeats trials and tries mutants.",
)
@json_flag
@model_flags
@click.option("--mock", is_flag=True, help="The same as --model mock.")
@home_flags
@click.option("--case", "cases", multiple=True, metavar="ID", help="Run only this case. May be repeated.")
@click.option("--image", type=PATH, metavar="FILE", help="Use this image, and do not search for one.")
@click.option("--extend", is_flag=True, help="Add cases to the stored suite.")
@click.option("--frozen", is_flag=True, help="Refuse to write cases or assertions.")
@click.option("--no-grade", is_flag=True, help="Stop once the assertions are written.")
@click.option("--no-baseline", is_flag=True, help="Skip the trials without the skill.")
@click.option(
    "--mutants", type=click.Choice(["none", "delete", "all"]), help="[default: all in comprehensive]"
)
@click.option("--repeat", type=int, metavar="N", help="Trials per arm. [default: 1; 3 in comprehensive]")
@click.option("--reuse", is_flag=True, help="Take the skill's trials from the cache too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--resume", is_flag=True, help="Finish the last run, without repeating its saved trials.")
def command(paths: tuple[Path, ...], as_json: bool, mock: bool, **flags: Any) -> None:
    """Audit a skill, writing its tests if it has none.

    PATH is a skill folder, a SKILL.md, an agent file, or a folder of them.
    """
    from agent_audit.cli.audits import audit_paths
    from agent_audit.cli.settings import read_options

    if mock and flags["model"] not in (None, "mock"):
        raise click.UsageError("--mock and --model name different models. Drop one of them.")
    options = read_options(flags, paths)
    if mock:
        named = {name: flags[name] for name in ("writer", "judge", "base_url", "runner")}
        options = replace(options, model="mock", **named)
    raise click.exceptions.Exit(audit_paths(paths, options, as_json=as_json))
