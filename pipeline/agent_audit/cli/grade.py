"""`agent-audit grade`."""

from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, call_flags, home_flags, json_flag, judge_flag, no_cache_flag


@click.command("grade")
@click.argument("path", type=PATH)
@click.option(
    "--logs", type=PATH, metavar="PATH", help="Grade these Claude Code or Codex logs: a file, or a folder."
)
@click.option("--model", metavar="SPEC", help="With --logs, the same as --judge.")
@click.option("--mock", is_flag=True, help="With --logs, the same as --model mock.")
@click.option("--dry-run", is_flag=True, help="With --logs, print the calls and the cost to expect.")
@json_flag
@judge_flag("the run's")
@call_flags
@home_flags
@no_cache_flag
def command(path: Path, logs: Path | None, as_json: bool, dry_run: bool, **flags: Any) -> None:
    """Grade real conversations, or a saved run again. No trial is run.

    With --logs, each rule of the skill at PATH is marked in the conversations that loaded it. Otherwise PATH
    is a run folder, or a skill for its latest run, and the result is saved as a new run.
    """
    if logs is not None:
        raise click.exceptions.Exit(_grade_logs(path, logs, flags, as_json=as_json, dry_run=dry_run))
    if any([flags.pop("model"), flags.pop("mock"), dry_run]):
        raise click.UsageError(
            "--model, --mock and --dry-run go with --logs. For a saved run, name a --judge."
        )

    from dataclasses import replace

    import anyio

    from agent_audit.cli.launch import launch, print_run
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.grade import needs_judge, regrade, regrade_in_code
    from agent_audit.commands.last_run import as_in, reopen

    options = read_options(flags, [path])
    _, saved, loaded = reopen(path, options)
    if needs_judge(loaded, saved):
        options = options if options.judge else as_in(options, saved)
        options = replace(options, model=options.judge, writer=None, runner="chat")
        run = launch(options, [loaded], lambda services: regrade(services, loaded, saved))
    else:
        run = anyio.run(regrade_in_code, options, loaded, saved)
    print_run(run, as_json=as_json)
    raise click.exceptions.Exit(run.summary.exit_code)


def _grade_logs(path: Path, logs: Path, flags: dict[str, Any], *, as_json: bool, dry_run: bool) -> int:
    from agent_audit.audit.services import Services
    from agent_audit.cli.audits import print_estimate
    from agent_audit.cli.launch import launch
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.grade_logs import estimate_grading, grade_logs, prepare_grading, survey
    from agent_audit.report.real_use import render_real_use

    options, subject = prepare_grading(path, logs.expanduser(), read_options(flags, [path]))
    if dry_run:

        async def foresee(services: Services) -> None:
            estimate = estimate_grading(services, subject.loaded, survey(services, subject))
            print_estimate(services, estimate, as_json=as_json)

        launch(options, [subject.loaded], foresee, downloads=False)
        return 0
    result = launch(options, [subject.loaded], lambda services: grade_logs(services, subject))
    click.echo(result.model_dump_json(ensure_ascii=True) if as_json else "\n" + render_real_use(result))
    return result.exit_code
