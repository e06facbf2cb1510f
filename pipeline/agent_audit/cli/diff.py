"""`agent-audit diff`."""

from pathlib import Path

import click

from agent_audit.cli.flags import PATH, json_flag, run_dir_flag


@click.command("diff")
@click.argument("path", type=PATH)
@click.argument("later", type=PATH, required=False)
@click.option("--ref", metavar="GIT_REF", help="Compare the latest run with the skill at this commit.")
@json_flag
@run_dir_flag
def command(path: Path, later: Path | None, ref: str | None, as_json: bool, run_dir: Path | None) -> None:
    """Show which cases an edit fixed or broke. Calls no model.

    Give a skill, for its last two runs; or two run folders, the earlier first.
    Exits 1 if a case regressed, and 3 if errors or missing results leave that open.
    """
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.diff import diff_latest, diff_runs
    from agent_audit.report.diff import render_diff

    if later is not None and ref is not None:
        raise click.UsageError("--ref takes the place of the earlier run. Name one skill with it.")
    options = read_options({"run_dir": run_dir}, [path, later or path])
    diff = diff_latest(path, ref, options) if later is None else diff_runs(path, later, options)
    click.echo(diff.model_dump_json(ensure_ascii=True) if as_json else render_diff(diff))
    raise click.exceptions.Exit(diff.exit_code)
