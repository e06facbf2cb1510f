"""`agent-audit fix`, and what it shares with `trim`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_audit.cli.flags import PATH, Function, home_flags, json_flag, model_flags

if TYPE_CHECKING:
    from agent_audit.audit.services import Services
    from agent_audit.commands.fix import Wish


def patch_flags(function: Function) -> Function:
    for flag in (
        click.option(
            "--dry-run", is_flag=True, help="Print the calls and the cost to expect, and run nothing."
        ),
        click.option(
            "--resume", is_flag=True, help="Finish the last search, without repeating its saved calls."
        ),
        home_flags,
        model_flags,
        json_flag,
        click.option(
            "--apply", is_flag=True, help="Write the patch that was proved. With none, seek one first."
        ),
    ):
        function = flag(function)
    return function


@click.command("fix")
@click.argument("path", type=PATH)
@click.option("--problem", metavar="TEXT", help="What the agent keeps doing wrong. It needs no suite or run.")
@click.option("--log", type=PATH, metavar="FILE", help="A Claude Code or Codex conversation that went wrong.")
@click.option("--claim", metavar="ID", help="Mend only this rule.")
@click.option(
    "--triggers", is_flag=True, help="Mend the description, so that the right messages load the skill."
)
@patch_flags
def command(
    path: Path,
    problem: str | None,
    log: Path | None,
    claim: str | None,
    triggers: bool,
    apply: bool,
    **flags: Any,
) -> None:
    """Offer a proved patch for a problem, or for the rules that failed.

    With no --problem or --log, it takes the last run's confirmed failures. The models are by default that
    run's. Exits 0 if the patch mends them all.
    """
    from agent_audit.commands.fix import Wish

    if triggers and (claim, problem, log) != (None, None, None):
        raise click.UsageError("--triggers mends the description. Drop it, or --claim, --problem and --log.")
    wish = Wish("triggers" if triggers else "fix", claim, problem, log and log.expanduser(), apply)
    offer_patch(path, wish, **flags)


def offer_patch(path: Path, wish: "Wish", *, as_json: bool, dry_run: bool, **flags: Any) -> None:
    from agent_audit.audit.cleaning import clean_saved_copies
    from agent_audit.cli.audits import print_estimate
    from agent_audit.cli.launch import launch
    from agent_audit.cli.progress import open_progress
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.fix import (
        apply_proved,
        check_current,
        estimate_search,
        prepare_search,
        seek_patch,
    )
    from agent_audit.report.patch import render_patch_result

    search = prepare_search(path, read_options(flags, [path]), wish)
    skills = [search.loaded, *search.siblings]
    result = apply_proved(search) if wish.apply and not dry_run and not search.resume else None
    if result is None:
        check_current(search)
        if dry_run:

            async def foresee(services: "Services") -> None:
                print_estimate(services, estimate_search(services, search), as_json=as_json)

            launch(search.options, skills, foresee, downloads=False)
            return
        result = launch(search.options, skills, lambda services: seek_patch(services, search))
    if result.applied and result.case is not None:
        with open_progress() as progress:
            clean_saved_copies(search.loaded, progress)
    click.echo(result.model_dump_json(ensure_ascii=True) if as_json else "\n" + render_patch_result(result))
    raise click.exceptions.Exit(result.exit_code)
