"""`agent-audit report`."""

from pathlib import Path

import click

from agent_audit.cli.flags import PATH, run_dir_flag
from agent_audit.errors import AuditError
from agent_audit.report.plain import printable

FORMATS = ("html", "terminal", "markdown", "junit", "csv", "github", "skill-creator")


@click.command("report")
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="PATH...")
@click.option("--format", "form", type=click.Choice(FORMATS), default="html", help="[default: html]")
@click.option(
    "--output", type=PATH, metavar="FILE_OR_DIR", help="[default: stdout; for html, the run's folder]"
)
@run_dir_flag
def command(paths: tuple[Path, ...], form: str, output: Path | None, run_dir: Path | None) -> None:
    """Show saved runs in another format. Calls no model.

    PATH is a run's folder; or a skill, an agent file or a folder of them, for the latest run of each.
    Exits 0 whatever the verdict was.
    """
    from agent_audit.cli.settings import read_options
    from agent_audit.report import export
    from agent_audit.store.saved_runs import load_runs

    def warn(error: AuditError) -> None:
        click.echo(printable(f"Left out: {error}"), err=True)

    options = read_options({"run_dir": run_dir}, paths)
    found = (pair for path in paths for pair in load_runs(path, options, warn))
    saved = list({folder.resolve(): run for folder, run in found}.items())
    if form == "html":
        written = list(export.write_pages(saved, output))
    elif form == "skill-creator":
        if output is None:
            raise click.UsageError("--format skill-creator writes a folder. Name it with --output.")
        written = list(export.write_for_skill_creator(saved, output))
    else:
        render, name = export.TEXT_FORMATS[form]
        text = render([run for _, run in saved])
        if output is None:
            # Files are UTF-8 whatever the console's encoding is.
            click.echo(text if form == "terminal" else text.encode(), nl=False)
            return
        written = [output / name if output.is_dir() else output]
        export.write_file(written[0], click.unstyle(text))
    for path in written:
        click.echo(printable(f"Wrote {path}"), err=True)
