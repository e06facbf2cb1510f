"""Which target passed which case, and which keeps which claim."""

from collections.abc import Mapping

from agent_audit.records.comparison import Cell, Row
from agent_audit.records.result import CaseResult, ClaimResult
from agent_audit.records.run import Run
from agent_audit.report.status import case_status
from agent_audit.text.phrases import shorten

_KEEPING = {True: "passed", False: "failed", None: "not run"}


def lay_out_cases(runs: Mapping[str, Run]) -> tuple[Row, ...]:
    """The cases that some target did not pass come first."""
    rows: dict[str, Row] = {}
    for target, run in runs.items():
        for number, result in enumerate(run.cases):
            name = str(result.case.id)
            row = rows.setdefault(name, Row(name=name, words=shorten(result.case.prompt, 160)))
            row.cells[target] = Cell(
                status=case_status(result), why=_explain(result), anchor=f"case-{number}"
            )
    return tuple(
        sorted(
            rows.values(), key=lambda row: all(c.status in ("passed", "fixed") for c in row.cells.values())
        )
    )


def lay_out_claims(runs: Mapping[str, Run]) -> tuple[Row, ...]:
    """Only the claims that were decided for some target, with those that one of them fails first."""
    rows: dict[str, Row] = {}
    for target, run in runs.items():
        for number, claim in enumerate(run.summary.claims):
            row = rows.setdefault(claim.id, Row(name=claim.id, words=_quote(claim)))
            row.cells[target] = Cell(status=_KEEPING[claim.holds], anchor=f"claim-{number}")
    decided = [row for row in rows.values() if any(c.status != _KEEPING[None] for c in row.cells.values())]
    return tuple(sorted(decided, key=lambda row: all(c.status != "failed" for c in row.cells.values())))


def _quote(claim: ClaimResult) -> str:
    return shorten(claim.current_words or claim.quote, 160)


def _explain(result: CaseResult) -> str | None:
    unmet = (one for one in result.assertions if one.outcome in ("failed", "flaky"))
    why = result.reason or next((f"{one.assertion.text.rstrip('.')}: {one.evidence}" for one in unmet), None)
    return why and shorten(why, 300)
