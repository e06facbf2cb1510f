"""`agent-audit compile`."""

import json
from pathlib import Path

import click

from agent_audit.cli.flags import PATH
from agent_audit.errors import AuditError
from agent_audit.report.plain import printable


@click.command("compile")
@click.argument("task", type=PATH)
@click.option("--output", type=PATH, metavar="FILE", help="Where to write the spec. [default: stdout]")
def command(task: Path, output: Path | None) -> None:
    """Pin an Agent Fitness Bench task as a spec. Calls no model."""
    from agent_audit.files import write_json
    from agent_audit.formats.afb.task import read_task

    compiled = read_task(task)
    if output is None:
        click.echo(json.dumps(compiled.spec, indent=2))
        return
    if output.is_dir() or (output.exists() and not output.is_file()):
        raise AuditError(f"{output}: not a regular file. Give --output the name of a file, or leave it out.")
    if output.exists() and output.samefile(task):
        raise AuditError(f"{output}: the spec would replace the task itself. Give --output another name.")
    write_json(output, compiled.spec)
    click.echo(printable(f"Wrote {output} ({compiled.spec_sha256})"))
