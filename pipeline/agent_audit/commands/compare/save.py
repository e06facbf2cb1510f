"""Sum the targets' runs up as one comparison. It can be done again from the saved runs alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent_audit.commands.compare.grids import lay_out_cases, lay_out_claims
from agent_audit.commands.compare.measure import compare
from agent_audit.exit_codes import FAILED, INCOMPLETE, PASSED, verdict_of
from agent_audit.files import write_atomically
from agent_audit.records.comparison import Comparison, Entry, SavedComparison
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.report.commands import Commands, relocate
from agent_audit.report.comparison_page import render_comparison_page
from agent_audit.report.page.links import adopt_run
from agent_audit.report.published import publish
from agent_audit.store.paths import COMPARISON_FILE, REPORT_FILE, SUMMARY_FILE
from agent_audit.store.runs import finish_run, load_record
from agent_audit.store.saved_runs import load_run

_SHARED_LABELS = ("mock", "small-model", "provisional")
_SPENDING = ("usage", "cost_usd", "calls", "duration_s")


def list_entries(saved: SavedComparison, runs: Mapping[str, Run]) -> list[Entry]:
    return [Entry(name, run.target, run.cases, saved.budget_usd) for name, run in runs.items()]


def save_comparison(
    folder: Path, saved: SavedComparison, runs: Mapping[str, Run], spending: Mapping[str, Any]
) -> Summary:
    """The summary's cases and claims are the leading target's. `spending` holds the fields that are everyone's."""
    measured = compare(list_entries(saved, runs), max_latency_ms=saved.max_latency_ms)
    leader = runs[measured.choice or measured.targets[0].target_id]
    shown = {
        "cases": lay_out_cases(runs),
        "claims": lay_out_claims(runs),
        "next_step": _advise(measured, leader),
    }
    comparison = measured.model_copy(update=shown)
    write_atomically(
        folder / COMPARISON_FILE,
        saved.model_copy(update={"result": comparison}).model_dump_json(indent=2) + "\n",
    )
    links = {name: f"{place}/{REPORT_FILE}" for name, place in saved.runs.items()}
    write_atomically(
        folder / REPORT_FILE, render_comparison_page(saved.title, comparison, links, saved.started_at)
    )
    for place in saved.runs.values():
        adopt_run(folder / place, folder)
    summary = publish(leader).model_copy(
        update={**_conclude(comparison, runs), **spending, "run_dir": str(folder)}
    )
    finish_run(folder, leader.cases, summary)
    return summary


def load_comparison(folder: Path) -> tuple[SavedComparison, dict[str, Run]]:
    saved = load_record(folder / COMPARISON_FILE, SavedComparison)
    places = {name: (folder / place).resolve() for name, place in saved.runs.items()}
    return saved, {name: relocate(load_run(place), place) for name, place in places.items()}


def rebuild_comparison(folder: Path) -> Summary:
    before = load_record(folder / SUMMARY_FILE, Summary)
    return save_comparison(
        folder, *load_comparison(folder), {name: getattr(before, name) for name in _SPENDING}
    )


def _advise(comparison: Comparison, leader: Run) -> str | None:
    if comparison.choice:
        return None
    targets = comparison.targets
    if any(target.errored for target in targets):
        step = "Remove the cause of the errors"
    elif not any(target.eligible for target in targets):
        step = "Read why each target was ruled out. Change the skill or the targets"
    else:
        step = "Add the cases or prices that would decide it"
    return Commands.of(leader).complete(f"{step}, then run `agent-audit run PATH`.")


def _conclude(comparison: Comparison, runs: Mapping[str, Run]) -> dict[str, Any]:
    summaries = {name: run.summary for name, run in runs.items()}
    eligible = [target for target in comparison.targets if target.eligible]
    # Where no trial counts yet, the pass rate is unknown, and the target's own verdicts are all that there is.
    is_met = any(target.pass_rate or summaries[target.target_id].cases.passed for target in eligible)
    failed = any(one.cases.failed for one in summaries.values()) or any(
        t.pass_rate == 0 for t in comparison.targets
    )
    code = PASSED if is_met else FAILED if failed else INCOMPLETE
    labels = [label for one in summaries.values() for label in one.labels if label in _SHARED_LABELS]
    labels += ["incomplete"] * any(one.cases.errored for one in summaries.values())
    return {
        "verdict": verdict_of(code),
        "exit_code": code,
        "headline": f"{len(eligible)} of {len(comparison.targets)} targets passed the gates",
        "labels": tuple(dict.fromkeys(labels)),
        "targets": comparison.targets,
        "choice": comparison.choice,
        "choice_reason": comparison.reason,
        "conditions": comparison.conditions,
    }
