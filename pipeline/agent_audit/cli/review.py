"""`agent-audit review`."""

from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, home_flags
from agent_audit.report.plain import printable

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


@click.command("review")
@click.argument("path", type=PATH)
@click.option("--all", "judged", is_flag=True, help="Also show what the judge passed.")
@home_flags
def command(path: Path, judged: bool, **flags: Any) -> None:
    """Decide what waits for a person, and overrule the judge.

    PATH is a run folder, or a skill for its latest run. Each answer updates the run at once, and is kept in
    refs/reviews.jsonl for `calibrate`.
    """
    from agent_audit.cli.launch import print_run
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.last_run import reopen
    from agent_audit.commands.review import list_doubts, record_verdict
    from agent_audit.prompts.transcript import assistant_side

    folder, run, loaded = reopen(path, read_options(flags, [path]))
    doubts, shown = list(list_doubts(run, judged=judged)), None
    if not doubts:
        click.echo("Nothing waits for a person." + ("" if judged else " --all shows what the judge passed."))
        return
    for number, (result, one) in enumerate(doubts, 1):
        if result is not shown and (trial := result.shown_trial):
            reply = assistant_side(trial.answer).replace("\n", "\n  | ")
            click.echo(printable(f"\ncase {result.case.id}: {result.case.prompt}\n  | {reply}"), err=True)
            shown = result
        click.echo(
            printable(
                f"\n[{number}/{len(doubts)}] {one.assertion.text}\n  now {one.outcome}: {one.evidence}"
            ),
            err=True,
        )
        if (answer := _ask()) in ("q", "quit"):
            break
        if answer in _ANSWERS:
            run = record_verdict(run, folder, loaded.paths, one.key, passed=_ANSWERS[answer])
    print_run(run, as_json=False)
    raise click.exceptions.Exit(run.summary.exit_code)


def _ask() -> str:
    choices = click.Choice([*_ANSWERS, "s", "skip", "q", "quit"], case_sensitive=False)
    try:
        return str(
            click.prompt(
                "True of this reply? (y)es, (n)o, (s)kip, (q)uit", type=choices, show_choices=False, err=True
            )
        )
    except click.Abort:
        return "quit"
