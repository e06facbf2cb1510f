"""A comparison of targets as terminal text, and the words that its page shares."""

from collections.abc import Iterator

import click
from rich.cells import cell_len

from agent_audit.records.comparison import Comparison, TargetResult
from agent_audit.report.plain import join_blocks, printable
from agent_audit.report.wording import spell_dollars
from agent_audit.text.phrases import count_of, shorten

HEADINGS = ("Pass rate", "95% interval", "Stability", "p50", "p95", "Tokens", "Cost")
_NO_DATA = "-"


def render_comparison(comparison: Comparison) -> str:
    rows: list[tuple[str, ...]] = [("Target", "Gates", *HEADINGS)]
    rows += [
        (_name(one), "passed" if one.eligible else "failed", *list_figures(one)) for one in comparison.targets
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(_pad, row, widths, range(len(row)))) for row in rows]
    remarks = [
        printable(f"{_name(one)}: {remark}") for one in comparison.targets for remark in list_remarks(one)
    ]
    chosen = next((one for one in comparison.targets if one.target_id == comparison.choice), None)
    badge = click.style("CHOICE" if chosen else "NO CHOICE", fg="green" if chosen else "yellow", bold=True)
    ending = [f"{badge} {_name(chosen)}" if chosen else badge, printable(comparison.reason)]
    return join_blocks(table, remarks, ending, [printable(comparison.conditions)])


def list_figures(target: TargetResult) -> tuple[str, ...]:
    """One cell for each of `HEADINGS`."""
    rate, interval, tokens = target.pass_rate, target.interval, target.input_tokens + target.output_tokens
    return (
        _NO_DATA if rate is None else f"{_percent(rate)} of {target.cases:,}",
        _NO_DATA if interval is None else f"{interval[0]:.0%}-{interval[1]:.0%}",
        _NO_DATA if target.stability is None else _percent(target.stability),
        *(_NO_DATA if ms is None else f"{ms:,} ms" for ms in (target.latency_p50_ms, target.latency_p95_ms)),
        f"{tokens:,}" if tokens else _NO_DATA,
        spell_dollars(target.cost_usd),
    )


def list_remarks(target: TargetResult) -> Iterator[str]:
    """Why a gate failed, and what the pass rate leaves out."""
    trials = count_of(target.trials, "trial")
    if target.critical_failures:
        yield f"ruled out, as it failed {count_of(target.critical_failures, 'critical case')}."
    if target.refused:
        yield f"ruled out, as {target.refused:,} of {trials} were refused to stay within the budget."
    elif "budget_exceeded" in target.gate_failures:
        yield f"ruled out, as it spent more than its budget of {spell_dollars(target.budget_usd)}."
    if target.errored:
        yield f"ruled out, as {target.errored:,} of {trials} ended in an error."
    if target.over_bound:
        yield "ruled out, as a call cost more than was set aside for it."
    if "untested" in target.gate_failures:
        yield "ruled out, as a critical case, or every case, has no verdict."
    if target.failed_cases:
        yield f"failed trials in {shorten(', '.join(target.failed_cases), 200)}."
    if target.too_slow:
        yield f"{target.too_slow:,} of {trials} failed for being too slow."
    if left_out := target.cases_total - target.cases:
        yield f"the pass rate leaves out {count_of(left_out, 'case')} with no result that counts."
    if target.first_error:
        yield shorten(target.first_error, 500)


def _percent(share: float) -> str:
    """100% and 0% are kept for all and none."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.01), 0.99):.0%}"


def _name(target: TargetResult) -> str:
    return printable(shorten(target.target_id, 128)) + (" [mock]" if target.mock else "")


def _pad(cell: str, width: int, column: int) -> str:
    space = " " * (width - cell_len(cell))
    return cell + space if column < 2 else space + cell
