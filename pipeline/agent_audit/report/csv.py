"""A row for each change and each assertion, for a spreadsheet. A case with no assertion gets one row."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence

from agent_audit.records.run import Run
from agent_audit.report.commands import Commands, say
from agent_audit.report.items import list_items
from agent_audit.report.left_out import LeftOut
from agent_audit.report.plain import printable
from agent_audit.report.status import assertion_status, case_status

_RUN_COLUMNS = ("skill", "path", "run", "model", "runner", "labels")
_CASE_COLUMNS = ("case", "case_status", "prompt", "reply")
_ASSERTION_COLUMNS = ("claim", "assertion", "outcome", "evidence")
# A spreadsheet's cell holds 32,767.
_MOST_CELL_CHARS = 32_000


def render_csv(runs: Sequence[Run], left_out: Sequence[LeftOut] = ()) -> str:
    text = io.StringIO()
    # Quoting every cell keeps it whole in a spreadsheet that divides at semicolons too.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow([*_RUN_COLUMNS, *_CASE_COLUMNS, *_ASSERTION_COLUMNS])
    for one in left_out:
        status = "errored" if one.unreadable else "not run"
        writer.writerow(map(_cell, (None, one.main, *[None] * 5, status, *[None] * 4, status, one.reason)))
    writer.writerows(map(_cell, row) for run in runs for row in _rows(run))
    return text.getvalue()


def _rows(run: Run) -> Iterator[tuple[object, ...]]:
    summary = run.summary
    head = (summary.skill, summary.path, run.number, summary.model, summary.runner, " ".join(summary.labels))
    commands = Commands.of(run, portable=True)
    for item in list_items(summary, commands):
        if change := item.change:
            story = "\n".join([item.reason, *item.details, *map(say, item.steps)])
            reply = change.tried and change.tried.after_reply
            yield (*head, None, "edit", change.prompt, reply, change.id, change.title, item.status, story)
    for result in run.cases:
        case, trial = result.case, result.shown_trial
        start = (*head, case.id, case_status(result), case.prompt, trial and trial.answer.output)
        for one in result.assertions:
            claim = case.claim_of(one.assertion)
            yield (*start, claim, one.assertion.text, assertion_status(one), one.evidence)
        if not result.assertions:
            yield (*start, case.claim, None, case_status(result), result.reason)
    for unrun in summary.not_run:
        yield (
            *head,
            unrun.what,
            "not run",
            None,
            None,
            None,
            None,
            "not run",
            commands.complete(unrun.reason),
        )


def _cell(value: object) -> str:
    text = printable("" if value is None else str(value))
    if len(text) > _MOST_CELL_CHARS:
        text = text[:_MOST_CELL_CHARS] + "…"
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if first.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\n")) else text
