"""`agent-audit diff`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_audit.cli.flags import PATH, json_flag, run_dir_flag
from agent_audit.errors import AuditError
from agent_audit.exit_codes import CODES_WORST_FIRST
from agent_audit.report.plain import printable

if TYPE_CHECKING:
    from agent_audit.records.diff import Diff
    from agent_audit.records.options import Options
    from agent_audit.records.run import Run


@click.command("diff")
@click.argument("path", type=PATH)
@click.argument("later", type=PATH, required=False)
@click.option("--ref", metavar="GIT_REF", help="Compare the latest run with the skill at this commit.")
@click.option(
    "--format", "form", type=click.Choice(["terminal", "markdown", "json"]), help="[default: terminal]"
)
@json_flag
@run_dir_flag
def command(
    path: Path, later: Path | None, ref: str | None, form: str | None, as_json: bool, run_dir: Path | None
) -> None:
    """Show what differs between two saved runs, with the replies before and after. Calls no model.

    Give a skill or a folder of skills, for the last two runs of each; or two run folders, the earlier first.
    Exits 1 if a change failed or a case that passed now fails, and 3 if errors or missing results leave that open.
    """
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.diff import diff_runs
    from agent_audit.report.commands import relocate
    from agent_audit.report.diff import list_markdown_blocks, publish_diff, render_diff
    from agent_audit.report.markdown_text import fit_comment
    from agent_audit.store.saved_runs import load_one_run

    if later is not None and ref is not None:
        raise click.UsageError("--ref takes the place of the earlier run. Name one skill with it.")
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} ask for different things. Drop one of them.")
    options = read_options({"run_dir": run_dir}, [path, later or path])
    found = _diff_each(path, ref, options) if later is None else {later: diff_runs(path, later, options)}
    diffs = sorted(found.items(), key=lambda pair: CODES_WORST_FIRST.index(pair[1].exit_code))

    def recall(subject: Path) -> "Run":
        folder, run = load_one_run(subject, options)
        return relocate(run, folder)

    if as_json or form == "json":
        click.echo(
            "\n".join(
                publish_diff(diff, recall(one)).model_dump_json(ensure_ascii=True) for one, diff in diffs
            )
        )
    elif form == "markdown":
        blocks = (block for one, diff in diffs for block in list_markdown_blocks(diff, recall(one)))
        click.echo(fit_comment(blocks).encode(), nl=False)
    else:
        click.echo("\n\n".join(render_diff(diff, recall(one)) for one, diff in diffs))
    raise click.exceptions.Exit(diffs[0][1].exit_code)


def _diff_each(path: Path, ref: str | None, options: "Options") -> dict[Path, "Diff"]:
    """In a folder of skills, one that has nothing to compare does not stop the rest."""
    from agent_audit.commands.diff import diff_latest
    from agent_audit.skill.discovery import find_skills
    from agent_audit.store.paths import RUN_FILE

    mains = [path] if (path / RUN_FILE).exists() else find_skills(path)
    found = {}
    for main in mains:
        try:
            found[main] = diff_latest(main, ref, options)
        except AuditError as error:
            if len(mains) == 1:
                raise
            click.echo(printable(f"Left out: {error}"), err=True)
    if not found:
        raise AuditError(f"{path}: no skill here has anything to compare. Audit them again after an edit.")
    return found
