"""`agent-audit report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_audit.cli.flags import PATH, run_dir_flag
from agent_audit.report.plain import printable

if TYPE_CHECKING:
    from agent_audit.commands.report import Subjects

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

    PATH is the folder of a run, a collection or a comparison; or a skill, an agent file or a folder of them,
    for the latest run of each. Exits 0 whatever the verdict was.
    """
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.report import find_subjects
    from agent_audit.report import export

    found = find_subjects(paths, read_options({"run_dir": run_dir}, paths))
    for one in found.left_out:
        click.echo(printable(f"Left out: {one.reason}"), err=True)
    saved = list(found.runs.items())
    if form == "html":
        written = [
            *export.write_pages(saved, output, found.parents),
            *(_rebuild_parents(found) if output is None else ()),
        ]
    elif form == "skill-creator":
        if output is None:
            raise click.UsageError("--format skill-creator writes a folder. Name it with --output.")
        written = list(export.write_for_skill_creator(saved, output))
    else:
        render, name = export.TEXT_FORMATS[form]
        is_sum = form == "terminal" and found.parents
        text = _show_parents(found) if is_sum else render(found.list_named_runs(), found.left_out)
        if output is None:
            # Files are UTF-8 whatever the console's encoding is.
            click.echo(text if form == "terminal" else text.encode(), nl=False)
            return
        written = [output / name if output.is_dir() else output]
        export.write_file(written[0], click.unstyle(text))
    for path in written:
        click.echo(printable(f"Wrote {path}"), err=True)


def _rebuild_parents(found: "Subjects") -> list[Path]:
    from agent_audit.commands.parents import rebuild, rebuild_parents
    from agent_audit.store.paths import REPORT_FILE

    rebuilt = rebuild_parents(found.runs)
    for folder in found.parents.keys() - rebuilt:
        rebuild(folder)
    return [folder / REPORT_FILE for folder in dict.fromkeys([*rebuilt, *found.parents])]


def _show_parents(found: "Subjects") -> str:
    from agent_audit.records.collection import Collection
    from agent_audit.report.collection import render_collection
    from agent_audit.report.comparison import render_saved_comparison

    texts = [
        render_collection(saved.model_copy(update={"folder": str(folder)}))
        if isinstance(saved, Collection)
        else render_saved_comparison(saved, folder)
        for folder, saved in found.parents.items()
    ]
    return "\n\n".join(texts) + "\n"
