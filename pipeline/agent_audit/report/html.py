"""`report.html`: one run as a page that needs no other file."""

from functools import partial
from pathlib import Path

from agent_audit.records.run import Run
from agent_audit.report import edits
from agent_audit.report.commands import Commands
from agent_audit.report.items import list_next_steps, list_other_items
from agent_audit.report.page.evidence import choose_cases
from agent_audit.report.page.links import link_between, link_to_file, show_way_up
from agent_audit.report.page.listing import list_skill
from agent_audit.report.page.rendering import render_page
from agent_audit.report.page.rules import group_rules
from agent_audit.report.page.trend import read_trend, split_cases


def render_report(run: Run, folder: Path, *, exported: bool = False) -> str:
    """`folder` is the run's own, whose siblings give the trend. An `exported` page links to no other file."""
    summary, commands = run.summary, Commands.of(run)
    numbers = {claim.id: number for number, claim in enumerate(summary.claims)}
    return render_page(
        "run.html",
        run=run,
        summary=summary,
        commands=commands,
        edits=edits,
        items=list_other_items(summary, commands),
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
