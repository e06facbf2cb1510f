"""A comparison of targets as terminal text, and the words that its page shares."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from rich.cells import cell_len

from agent_audit.records.comparison import Comparison, SavedComparison, TargetResult
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.wording import spell_dollars
from agent_audit.text.phrases import count_of, name_cases, shorten

FIGURE_MEANINGS = {
    "Pass rate": "The share of trials that passed, averaged over the cases, and the number of those cases.",
    "95% interval": "Where the true pass rate probably lies. More cases narrow it, and more repeats do not.",
    "Stability": "How often repeats of one case give the same result. Always failing is stable too.",
    "Median time": "Half of the trials were at least this fast (p50).",
    "Slow time": "19 trials in 20 were at least this fast (p95).",
    "Tokens": "All that the target's trials read and wrote.",
    "Cost a trial": "The mean cost of one trial, which is what the choice goes by. Retries do not raise it.",
}
_MOST_ROWS = 8
_NO_DATA = "-"


def render_comparison(comparison: Comparison) -> str:
    rows: list[tuple[str, ...]] = [("Target", "Gates", *FIGURE_MEANINGS)]
    rows += [
        (_name(one), "passed" if one.eligible else "failed", *list_figures(one, comparison))
        for one in comparison.targets
    ]
    remarks = [
        printable(f"{_name(one)}: {remark}") for one in comparison.targets for remark in list_remarks(one)
    ]
    chosen = next((one for one in comparison.targets if one.target_id == comparison.choice), None)
    badge = click.style("CHOICE" if chosen else "NO CHOICE", fg="green" if chosen else "yellow", bold=True)
    ending = [f"{badge} {_name(chosen)}" if chosen else badge, printable(comparison.reason)]
    claims = list(_claim_lines(comparison))
    programs = [printable(f"{_name(one)}: run by {one.program}") for one in comparison.targets if one.program]
    return join_blocks(_align(rows, 2), programs, remarks, claims, ending, [printable(comparison.conditions)])


def render_saved_comparison(saved: SavedComparison, folder: Path) -> str:
    place = printable(f"Every case and reply is linked from report.html. Saved in {near(folder)}")
    if saved.result is None:
        return place
    step = [printable(f"Next: {saved.result.next_step}")] if saved.result.next_step else []
    return join_blocks([render_comparison(saved.result)], [*step, place])


def _align(rows: Sequence[Sequence[str]], word_columns: int) -> list[str]:
    """The columns after the first `word_columns` hold numbers, and go to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    to_left = [column < word_columns for column in range(len(widths))]
    return ["  ".join(map(_pad, row, widths, to_left)).rstrip() for row in rows]


def _claim_lines(comparison: Comparison) -> Iterator[str]:
    """A table of the claims that some target fails, and a count of the others."""
    broken = [row for row in comparison.claims if any(cell.status == "failed" for cell in row.cells.values())]
    ids = [one.target_id for one in comparison.targets]
    table = [["Rule", *(printable(shorten(name, 40)) for name in ids)]]
    for row in broken[:_MOST_ROWS]:
        statuses = [row.cells[name].status if name in row.cells else _NO_DATA for name in ids]
        table.append([printable(shorten(f"{row.name}: {row.words}", 60)), *statuses])
    if broken:
        yield from _align(table, len(table[0]))
    if rest := broken[_MOST_ROWS:]:
        yield f"{count_of(len(rest), 'more rule')} that some target fails, in the report."
    if unbroken := len(comparison.claims) - len(broken):
        yield f"{count_of(unbroken, 'other rule' if broken else 'rule')} that no target fails, in the report."


def list_figures(target: TargetResult, comparison: Comparison) -> tuple[str, ...]:
    """One cell for each of `FIGURE_MEANINGS`."""
    costs = [one.trial_cost_usd for one in comparison.targets]
    rate, interval, tokens = target.pass_rate, target.interval, target.input_tokens + target.output_tokens
    return (
        _NO_DATA if rate is None else f"{_percent(rate)} of {target.cases:,}",
        _NO_DATA if interval is None else f"{interval[0]:.0%}-{interval[1]:.0%}",
        _NO_DATA if target.stability is None else _percent(target.stability),
        *(_NO_DATA if ms is None else f"{ms:,} ms" for ms in (target.latency_p50_ms, target.latency_p95_ms)),
        f"{tokens:,}" if tokens else _NO_DATA,
        spell_dollars(target.trial_cost_usd, costs) if target.completed else _NO_DATA,
    )


def list_sort_keys(target: TargetResult) -> tuple[float | None, ...]:
    """The number behind each of `list_figures`."""
    rates = (target.pass_rate, target.interval[0] if target.interval else None, target.stability)
    times = (target.latency_p50_ms, target.latency_p95_ms)
    return (*rates, *times, target.input_tokens + target.output_tokens, target.trial_cost_usd)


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
    if "passes_nothing" in target.gate_failures:
        yield "ruled out, as it passed nothing."
    if target.failed_cases:
        yield f"failed at least one trial of {name_cases(target.failed_cases)}."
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


def _pad(cell: str, width: int, to_left: bool) -> str:
    space = " " * (width - cell_len(cell))
    return cell + space if to_left else space + cell
