"""`agent-audit calibrate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_audit.cli.flags import PATH, call_flags, json_flag, judge_flag, no_cache_flag
from agent_audit.exit_codes import INCOMPLETE, PASSED
from agent_audit.report.plain import printable

if TYPE_CHECKING:
    from agent_audit.commands.calibrate import Calibration


@click.command("calibrate")
@click.argument("file", type=PATH)
@json_flag
@judge_flag("--model")
@click.option("--model", metavar="SPEC", help="The model that this judge is to grade.")
@call_flags
@no_cache_flag
def command(file: Path, as_json: bool, **flags: Any) -> None:
    """Measure a judge on labelled rows.

    FILE has one {"output", "assertion", "passed"} a line, as `review` saves them.
    """
    from dataclasses import replace

    from agent_audit.cli.launch import launch
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.calibrate import calibrate
    from agent_audit.store.reviews import read_labelled

    rows = read_labelled(file)
    options = read_options(flags, [])
    if options.model is not None and options.judge in (None, options.model):
        click.echo("warning: the judge is the model under test, and may favour its own replies.", err=True)
    options = replace(options, model=options.judge or options.model, writer=None, runner="chat")
    found = launch(options, [], lambda services: calibrate(services, rows))
    click.echo(
        found.model_dump_json(ensure_ascii=True) if as_json else printable("\n".join(_describe(found)))
    )
    raise click.exceptions.Exit(INCOMPLETE if found.errored else PASSED)


def _describe(found: "Calibration") -> Iterator[str]:
    from agent_audit.report.wording import describe_dollars, describe_rate

    label = " [mock]" if found.mock else ""
    yield f"{found.judge}{label}: {found.rows} rows, {found.errored} errored, {describe_dollars(found.cost_usd)}"
    yield f"  agreement     {describe_rate(found.agreement)}"
    if found.kappa is None or found.kappa_interval is None:
        yield "  kappa         unknown (it needs both passing and failing rows)"
    else:
        yield f"  kappa         {found.kappa:.2f} ({found.kappa_interval[0]:.2f} to {found.kappa_interval[1]:.2f})"
    yield f"  false passes  {describe_rate(found.false_pass)}"
    yield f"  false fails   {describe_rate(found.false_fail)}"
    yield from (f"  left out      {number}: {cause}" for cause, number in found.errors.items())
