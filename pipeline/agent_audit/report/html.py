"""`report.html`: one run as a page that needs no other file."""

from functools import partial
from pathlib import Path

from agent_audit.records.edit import EditResult
from agent_audit.records.run import Run
from agent_audit.report.changes import describe_review, find_clues
from agent_audit.report.commands import Commands
from agent_audit.report.items import list_items, list_next_steps
from agent_audit.report.page.evidence import choose_cases
from agent_audit.report.page.links import link_between, link_to_file, show_way_up
from agent_audit.report.page.listing import list_skill
from agent_audit.report.page.rendering import render_page
from agent_audit.report.page.rules import group_rules
from agent_audit.report.page.trend import read_trend, split_cases

_MOST_ITEMS = 300


def render_report(run: Run, folder: Path, *, exported: bool = False) -> str:
    """`folder` is the run's own, whose siblings give the trend. An `exported` page links to no other file."""
    summary, commands = run.summary, Commands.of(run)
    numbers = {claim.id: number for number, claim in enumerate(summary.claims)}
    edits: dict[str, list[EditResult]] = {}
    for edit in summary.edits:
        edits.setdefault(edit.id, []).append(edit)
    return render_page(
        "run.html",
        run=run,
        summary=summary,
        commands=commands,
        review=describe_review(summary),
        items=list_items(summary, commands),
        most_items=_MOST_ITEMS,
        find_clues=find_clues,
        list_edits=lambda change: [edit for name in change.edits for edit in edits.get(name, ())],
        next_steps=list_next_steps(summary, commands),
        claim_numbers=numbers,
        rules=group_rules(run),
        listing=list_skill(run),
        cases=choose_cases(run, numbers),
        trend=read_trend(run, folder),
        parts=split_cases(summary),
        way_up=show_way_up(None if exported else folder),
        link_run=None if exported else partial(link_between, folder),
        link_file=None if exported else link_to_file,
    )
