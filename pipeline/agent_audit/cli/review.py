"""`agent-audit review`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_audit.cli.flags import PATH, home_flags, json_flag
from agent_audit.report.plain import near, printable

if TYPE_CHECKING:
    from agent_audit.commands.review import Doubt

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}
_FROM_ONE = click.IntRange(min=1)


@click.command("review")
@click.argument("path", type=PATH)
@click.option("--all", "judged", is_flag=True, help="Also show what the judge passed, and your own verdicts.")
@click.option("--case", metavar="ID", help="Review only this case.")
@click.option("--assertion", type=_FROM_ONE, metavar="N", help="Review only the case's Nth assertion.")
@click.option(
    "--trial", type=_FROM_ONE, metavar="N", help="The reply to decide. [default: the first to fail]"
)
@click.option("--pass", "passes", is_flag=True, help="Say that the assertion is true, and ask nothing.")
@click.option("--fail", "fails", is_flag=True, help="Say that it is false, and ask nothing.")
@json_flag
@home_flags
def command(
    path: Path,
    judged: bool,
    case: str | None,
    assertion: int | None,
    trial: int | None,
    passes: bool,
    fails: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Decide what waits for a person, and overrule the judge.

    PATH is a run folder, or a skill for its latest run. Each verdict updates the run at once. It is kept in
    refs/reviews.jsonl, and holds for that case, check and reply in every later run.
    """
    from agent_audit.cli.launch import print_run
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.last_run import reopen
    from agent_audit.commands.parents import rebuild_parents
    from agent_audit.commands.review import find_doubt, list_doubts, record_verdict, refresh_later_pages
    from agent_audit.report.commands import relocate
    from agent_audit.store.saved_runs import load_run

    if passes and fails:
        raise click.UsageError("--pass and --fail contradict each other. Drop one of them.")
    if (passes or fails or trial or assertion) and (case is None or assertion is None):
        raise click.UsageError("Name the assertion to decide, as in --case 3 --assertion 1.")
    folder, run, loaded = reopen(path, read_options(flags, [path]))
    run = relocate(run, folder)
    if case is not None and assertion is not None:
        doubts = [find_doubt(run, case, assertion, trial)]
    else:
        doubts = list(list_doubts(run, judged=judged, case=case))
    if not doubts:
        hint = "" if judged else " Add --all to see what the judge passed, and your own verdicts."
        click.echo(f"Nothing waits for a person.{hint}", err=as_json)
        return
    changed = []
    for doubt, passed in [(doubts[0], passes)] if passes or fails else _interview(doubts):
        record_verdict(folder, loaded, doubt, passed=passed)
        changed = [folder]
        said = f"case {doubt.result.case.id}: {doubt.assertion.assertion.text}"
        click.echo(printable(f"You {'passed' if passed else 'failed'} {said}"), err=True)
    if changed:
        refresh_later_pages(folder)
    for parent in rebuild_parents(changed):
        click.echo(printable(f"Updated {near(parent)}"), err=True)
    run = relocate(load_run(folder), folder)
    print_run(run, as_json=as_json)
    raise click.exceptions.Exit(run.summary.exit_code)


def _interview(doubts: Sequence["Doubt"]) -> Iterator[tuple["Doubt", bool]]:
    from agent_audit.prompts.transcript import assistant_side
    from agent_audit.report.status import assertion_status

    shown = None
    for number, doubt in enumerate(doubts, 1):
        case, one = doubt.result.case, doubt.assertion
        if doubt.trial is not shown:
            reply = assistant_side(doubt.trial.answer).replace("\n", "\n  | ")
            click.echo(printable(f"\ncase {case.id}: {case.prompt}\n  | {reply}"), err=True)
            shown = doubt.trial
        state = "pending your verdict" if one.outcome == "pending" else assertion_status(one)
        question = f"\n[{number}/{len(doubts)}] {one.assertion.text}\n  now {state}: {one.evidence}"
        click.echo(printable(question), err=True)
        if (answer := _ask()) in ("q", "quit"):
            return
        if answer in _ANSWERS:
            yield doubt, _ANSWERS[answer]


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
