"""`agent-audit add`."""

import sys
from pathlib import Path
from typing import Any

import click

from agent_audit.cli.flags import PATH, home_flags
from agent_audit.report.plain import printable


@click.command("add")
@click.argument("path", type=PATH)
@click.option("--prompt", metavar="TEXT", help="A real user's message; - reads it from standard input.")
@click.option("--log", type=PATH, metavar="FILE", help="A Claude Code or Codex conversation.")
@click.option("--case", "case_id", metavar="ID", help="A case of the saved run, such as one that failed.")
@click.option("--claim", metavar="ID", help="The rule that it exercises.")
@click.option("--expect", multiple=True, metavar="TEXT", help="An assertion, for the judge. May be repeated.")
@home_flags
def command(
    path: Path,
    prompt: str | None,
    log: Path | None,
    case_id: str | None,
    claim: str | None,
    expect: tuple[str, ...],
    **flags: Any,
) -> None:
    """Make a real prompt, a conversation or a failed trial a permanent case.

    The case is yours from then on, and is never rewritten. If it has no assertions, the next run writes them.
    """
    from agent_audit.audit.cleaning import clean_saved_copies
    from agent_audit.audit.flags import list_flags
    from agent_audit.audit.load import load_skill, select_cases
    from agent_audit.cli.progress import open_progress
    from agent_audit.cli.settings import read_options
    from agent_audit.commands.add import keep_case
    from agent_audit.commands.last_run import reopen
    from agent_audit.logs.case import make_case
    from agent_audit.logs.conversation import read_conversation
    from agent_audit.records.run import Run
    from agent_audit.records.suite import Case
    from agent_audit.report.case import list_case_lines
    from agent_audit.report.commands import Commands
    from agent_audit.store.paths import RUN_FILE
    from agent_audit.store.runs import list_finished, peek_record

    options = read_options(flags, [path])
    if [prompt, log, case_id].count(None) != 2:
        raise click.UsageError("Give one of --prompt, --log and --case.")
    if case_id is not None:
        _, run, loaded = reopen(path, options, own_suite=True)
        case = select_cases([result.case for result in run.cases], [case_id])[0]
    elif log is not None:
        loaded = load_skill(path, options)
        conversation = read_conversation(log.expanduser(), loaded.skill, whole=True)
        case = make_case(conversation, loaded.skill, log)
        if not conversation.loaded:
            click.echo(printable(f"{log} never loads this skill, so its first request is taken."))
    else:
        loaded = load_skill(path, options)
        case = Case(id=0, prompt=(sys.stdin.read() if prompt == "-" else prompt or "").strip())
    with open_progress() as progress:
        loaded = clean_saved_copies(loaded, progress)
    kept = keep_case(loaded, case, claim, expect)
    if log is not None:
        click.echo(printable("\n".join(["This enters the suite:", *list_case_lines(kept)])))
        click.echo(
            "Secrets and home folders were removed. Read the case for anything else before you commit it."
        )
    finished = list_finished(loaded.paths.runs)
    last = peek_record(finished[0] / RUN_FILE, Run) if finished else None
    commands = Commands.for_skill(loaded.skill.path, list_flags(options, loaded.paths), last)
    click.echo(
        printable(
            f"Case {kept.id} is in {loaded.paths.suite}. Try it with `{commands.spell('run', '--case', kept.id)}`."
        )
    )
