"""`agent-audit grade`."""

from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, call_flags, home_flags, json_flag, judge_flag, no_cache_flag


@click.command("grade")
@click.argument("path", type=PATH)
@json_flag
@judge_flag("the run's")
@call_flags
@home_flags
@no_cache_flag
def command(path: Path, as_json: bool, **flags: Any) -> None:
    """Grade a saved run again, without rerunning it.

    PATH is a run folder, or a skill for its latest run. Today's assertions are used, and the result is
    saved as a new run.
    """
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
