"""`agent-audit accept`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, home_flags, json_flag, model_flags
from agent_audit.report.plain import printable


@click.command("accept")
@click.argument("path", type=PATH)
@click.option(
    "--claim", "names", multiple=True, metavar="ID", help="Accept only this change or rule. May be repeated."
)
@click.option("--since", metavar="REF", help="Accept the edits since this git ref. [default: the last run's]")
@click.option("--dry-run", is_flag=True, help="Show what would change. Calls no model.")
@json_flag
@model_flags
@home_flags
def command(path: Path, names: tuple[str, ...], dry_run: bool, as_json: bool, **flags: Any) -> None:
    """Make an intended edit the new truth.

    Rewrites the generated assertions that the edits made wrong, and keeps the edits' tests. Saves the skill
    and its results in refs/, to be committed. The model and the trials default to the last run's.
    """
    from agent_audit.audit.load import load_skill
    from agent_audit.cli.launch import launch, print_run
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.accept.choice import recall_since
    from agent_audit.commands.accept.preview import preview
    from agent_audit.commands.accept.run import accept_edits
    from agent_audit.commands.last_run import as_last_run
    from agent_audit.errors import AuditError
    from agent_audit.report.commands import spell_path

    options = replace(read_options(flags, [path]), reuse=True, baseline=False, frozen=False)
    loaded = load_skill(path, options)
    if options.since is None and (since := recall_since(loaded)):
        options = replace(options, since=since)
        loaded = load_skill(path, options)
    if not loaded.cases:
        raise AuditError(
            f"{loaded.paths.suite}: there are no cases to accept. Run `agent-audit run {spell_path(path)}` first."
        )
    if dry_run:
        lines = list(preview(loaded, names))
        click.echo(json.dumps({"changes": lines}) if as_json else printable("\n".join(lines)))
        return
    options = as_last_run(options, loaded.paths)
    run = launch(options, [loaded], lambda services: accept_edits(services, loaded, names))
    print_run(run, as_json=as_json)
    raise click.exceptions.Exit(run.summary.exit_code)
