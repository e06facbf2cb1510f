"""`agent-audit run`."""

from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, home_flags, json_flag, model_flags, no_cache_flag
from agent_audit.cli.grouped import RunCommand


@click.command("run", cls=RunCommand)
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
@home_flags
@click.option("--case", "cases", multiple=True, metavar="ID", help="Run only this case. May be repeated.")
@click.option("--image", type=PATH, metavar="FILE", help="Use this image, and do not search for one.")
@click.option(
    "--since", metavar="REF", help="Review the edits since this git ref. [default: since the last accept]"
)
@click.option(
    "--intent",
    metavar="TEXT",
    help="What the edits are meant to do. [default: with --since, the commit messages]",
)
@click.option(
    "--edits",
    type=click.Choice(["test", "all", "list"]),
    default="test",
    show_default=True,
    help="Try the changes within 150 calls, try all of them, or only list the edits.",
)
@click.option("--extend", is_flag=True, help="Add cases to the stored suite.")
@click.option("--cover", metavar="all|FILE[:LINE]", help="Add cases for every rule there that has none.")
@click.option("--frozen", is_flag=True, help="Refuse to write cases or assertions.")
@click.option("--no-grade", is_flag=True, help="Stop once the assertions are written.")
@click.option("--no-baseline", is_flag=True, help="Skip the trials without the skill.")
@click.option(
    "--mutants",
    type=click.Choice(["none", "delete", "all"]),
    help="Also try each rule deleted, or reversed too. [default: all in comprehensive]",
)
@click.option("--repeat", type=int, metavar="N", help="Trials of each case. [default: 1; 3 in comprehensive]")
@click.option("--reuse", is_flag=True, help="Take the skill's trials from the cache too.")
@no_cache_flag
@click.option("--resume", is_flag=True, help="Finish the last run, without repeating its saved trials.")
@click.option("--install", is_flag=True, help="Install the suite's Python packages without asking.")
@click.option("--dry-run", is_flag=True, help="Print the calls and the cost to expect, and run nothing.")
@click.option("--targets", type=PATH, metavar="FILE", help="Compare these targets.")
@click.option(
    "--rubric", is_flag=False, flag_value="default", metavar="[FILE]", help="Score each trial from 1 to 5."
)
@click.option(
    "--judge-runs", type=int, metavar="N", help="Times that each trial is scored. [default: the rubric's]"
)
@click.option("--changed-since", metavar="REF", help="Take only the skills changed since this git ref.")
@click.option("--shard", metavar="I/N", help="Take only this share of the skills. See `merge`.")
@click.option("--batch", is_flag=True, help="Use Anthropic's Message Batches: half the price, and slow.")
def command(paths: tuple[Path, ...], as_json: bool, dry_run: bool, **flags: Any) -> None:
    """Audit a skill, writing its tests if it has none.

    PATH is a skill folder, a SKILL.md, an agent file, a folder of them, a task file or a promptfoo config.
    """
    from agent_audit.cli.audits import carry_out
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.run import Selection

    selection = Selection(paths, flags.pop("changed_since"), flags.pop("shard"))
    flags["rubric"] = flags["rubric"] == "default" or flags["rubric"] or False
    options = read_options(flags, paths)
    raise click.exceptions.Exit(carry_out(selection, options, as_json=as_json, dry_run=dry_run))
