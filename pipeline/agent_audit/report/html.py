"""`report.html`: one run as a page that needs no other file."""

from collections import Counter
from pathlib import Path

from agent_audit.records.run import Run
from agent_audit.report.page.evidence import choose_cases
from agent_audit.report.page.listing import list_skill
from agent_audit.report.page.rendering import render_page
from agent_audit.report.page.trend import read_trend, split_counts
from agent_audit.report.status import claim_status


def render_report(run: Run, folder: Path) -> str:
    """`folder` is the run's own, whose siblings give the trend."""
    summary = run.summary
    numbers = {claim.id: number for number, claim in enumerate(summary.claims)}
    return render_page(
        "run.html",
        run=run,
        summary=summary,
        claim_numbers=numbers,
        claim_counts=Counter(map(claim_status, summary.claims)),
        listing=list_skill(run),
        cases=choose_cases(run, numbers),
        trend=read_trend(run, folder),
        parts=split_counts,
    )
