"""`agent-audit fix`, and what it shares with `trim`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_audit.cli.flags import PATH, Function, home_flags, json_flag, model_flags

if TYPE_CHECKING:
    from agent_audit.audit.services import Services
    from agent_audit.records.patch import PatchKind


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
@click.option("--claim", metavar="ID", help="Mend only this rule.")
@click.option(
    "--triggers", is_flag=True, help="Mend the description, so that the right messages load the skill."
)
@patch_flags
def command(path: Path, claim: str | None, triggers: bool, **flags: Any) -> None:
    """Offer a proved patch for the rules that failed.

    Takes the last run's confirmed failures, and by default its models. Exits 0 if the patch mends them all.
    """
    if triggers and claim is not None:
        raise click.UsageError("--claim mends a rule and --triggers the description. Drop one of them.")
    offer_patch(path, "triggers" if triggers else "fix", claim, **flags)


def offer_patch(
    path: Path,
    kind: "PatchKind",
    claim: str | None,
    *,
    apply: bool,
    as_json: bool,
    dry_run: bool,
    **flags: Any,
) -> None:
    from agent_audit.cli.audits import print_estimate
    from agent_audit.cli.launch import launch
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.fix import (
        apply_proved,
        check_current,
        estimate_search,
        prepare_search,
        seek_patch,
    )
    from agent_audit.report.patch import render_patch_result

    search = prepare_search(path, read_options(flags, [path]), kind, claim)
    skills = [search.loaded, *search.siblings]
    result = apply_proved(search) if apply and not dry_run and not search.resume else None
    if result is None:
        check_current(search)
        if dry_run:

            async def foresee(services: "Services") -> None:
                print_estimate(services, estimate_search(services, search), as_json=as_json)

            launch(search.options, skills, foresee, downloads=False)
            return
        result = launch(search.options, skills, lambda services: seek_patch(services, search, apply=apply))
    click.echo(result.model_dump_json(ensure_ascii=True) if as_json else "\n" + render_patch_result(result))
    raise click.exceptions.Exit(result.exit_code)
