"""`taskfit-report.json`, in Agent Fitness Bench's shape and with its arithmetic, where that differs from ours."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

from agent_audit.checks.decide import run_check
from agent_audit.files import write_json
from agent_audit.formats.afb.digest import plain_number, sha256
from agent_audit.formats.afb.task import Task
from agent_audit.records.comparison import Entry, ending_of
from agent_audit.records.suite import Case
from agent_audit.records.trial import Answer, Trial
from agent_audit.results.statistics import percentile, wilson

Row = dict[str, Any]

_STATUS = {
    "completed": "COMPLETED",
    "errored": "ERROR",
    "refused": "BUDGET_REFUSED",
    "over_bound": "COST_BOUND_VIOLATION",
}
_BOUNDARY = (
    "These figures describe what each target did on these cases, with these settings, on this machine. "
    "They are no measure of intelligence or safety in general, and no approval to deploy."
)
# The order in which JavaScript's localeCompare puts ASCII, apart from letters.
_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"


def write_taskfit_report(
    task: Task, entries: Sequence[Entry], started_at: datetime, completed_at: datetime, folder: Path
) -> None:
    runs = {entry.target_id: list(_list_runs(task, entry)) for entry in entries}
    targets = [_summarise(entry, runs[entry.target_id]) for entry in entries]
    mocks = ", ".join(entry.target_id for entry in entries if entry.profile.mock)
    report = {
        "version": "AFB-REPORT-v1",
        "task_id": task.id,
        "task_title": task.title,
        "started_at": _stamp(started_at),
        "completed_at": _stamp(completed_at),
        "spec_sha256": task.spec_sha256,
        "runs": [run for own in runs.values() for run in own],
        "targets": sorted(targets, key=_rank),
        "claim_boundary": _BOUNDARY + (f" Mock, with scripted output: {mocks}." if mocks else ""),
    }
    write_json(folder / "taskfit-report.json", {**report, "report_sha256": sha256(report)})


def _list_runs(task: Task, entry: Entry) -> Iterator[Row]:
    trials = {result.case.id: result.trials for result in entry.cases}
    for case, given in zip(task.cases, task.spec["cases"], strict=True):
        for trial in trials.get(case.id, ()):
            if trial.arm == "skill":
                head = {"target_id": entry.target_id, "case_id": case.id, "repetition": trial.repeat}
                yield head | _describe_run(trial, case, given["assertions"], task.max_latency_ms)


def _describe_run(trial: Trial, case: Case, given: Sequence[Row], max_latency_ms: int) -> Row:
    answer, ending = trial.answer, ending_of(trial.answer)
    output = answer.partial if ending == "over_bound" else answer.output
    error = answer.fault.message if answer.fault else None
    checks = [one.check for one in case.assertions if one.check]
    decisions = [] if output is None else [run_check(check, Answer(output=output)) for check in checks]
    if undecided := next((one for one in decisions if one.passed is None), None):
        ending, error, decisions = "errored", undecided.evidence, []
    in_time = trial.duration_ms <= max_latency_ms
    cost_usd = answer.usage.cost_usd if output is not None else answer.usage.cost_usd or 0
    run: Row = {
        "status": _STATUS[ending],
        "passed": ending == "completed" and in_time and all(one.passed for one in decisions),
        "critical": case.critical,
        "assertion_results": [
            {"assertion": assertion, "passed": one.passed, "detail": _detail(assertion, bool(one.passed))}
            for assertion, one in zip(given, decisions, strict=False)
        ],
        "output": output or "",
        "latency_ms": 0 if output is None else trial.duration_ms,
        "cost_usd": None if cost_usd is None else _round(cost_usd, 6),
    }
    if answer.usage.total_tokens:
        run |= {"input_tokens": answer.usage.input_tokens, "output_tokens": answer.usage.output_tokens}
    return run if error is None else run | {"error": error}


def _detail(assertion: Row, passed: bool) -> str:
    value = assertion["value"]
    if assertion["kind"] == "matches":
        return f"{'matched' if passed else 'did not match'} /{value}/{assertion['flags']}"
    if len(units := value.encode("utf-16-le")) > 2 * 120:
        value = units[: 2 * 117].decode("utf-16-le", errors="ignore") + "..."
    return f"{assertion['kind']} {json.dumps(value, ensure_ascii=False)}: {'pass' if passed else 'fail'}"


def _summarise(entry: Entry, runs: Sequence[Row]) -> Row:
    completed = [run for run in runs if run["status"] == "COMPLETED"]
    statuses = {run["status"] for run in runs}
    passes = sum(run["passed"] for run in completed)
    critical_failures = sum(run["critical"] and not run["passed"] for run in completed)
    costs = [run["cost_usd"] for run in runs]
    known_usd = _round(_add_up([cost or 0 for cost in costs]), 6)
    overspent = entry.budget_usd is not None and known_usd > entry.budget_usd
    gates = {
        "critical_failure": critical_failures > 0,
        "budget_exceeded": "BUDGET_REFUSED" in statuses or overspent,
        "provider_error": "ERROR" in statuses or not runs,
        "cost_bound_violation": "COST_BOUND_VIOLATION" in statuses,
    }
    low, high = wilson(passes, len(completed)) if completed else (0, 0)
    latencies = sorted(run["latency_ms"] for run in completed) or [0]
    return {
        "target_id": entry.target_id,
        "eligible": not any(gates.values()),
        "pass_rate": _round(passes / len(completed), 4) if completed else 0,
        "wilson_low": _round(low, 4),
        "wilson_high": _round(high, 4),
        "stability": _stability(completed),
        "critical_failures": critical_failures,
        "completed_runs": len(completed),
        "total_runs": len(runs),
        "latency_p50_ms": percentile(latencies, 50),
        "latency_p95_ms": percentile(latencies, 95),
        "cost_usd": None if None in costs else known_usd,
        "gate_failures": [gate for gate, failed in gates.items() if failed],
    }


def _stability(completed: Sequence[Row]) -> float:
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for run in completed:
        outcomes[run["case_id"]].append(run["passed"])
    shares = [max(own.count(True), own.count(False)) / len(own) for own in outcomes.values()]
    return _round(_add_up(shares) / len(shares), 4) if shares else 0


def _rank(target: Row) -> tuple[object, ...]:
    name = target["target_id"]
    letters = [_COLLATION.index(c) if c in _COLLATION else ord(c) for c in name.lower()]
    cost_usd = math.inf if target["cost_usd"] is None else target["cost_usd"]
    return (
        not target["eligible"],
        -target["pass_rate"],
        -target["stability"],
        cost_usd,
        letters,
        name.swapcase(),
    )


def _add_up(numbers: Sequence[float]) -> float:
    # From Python 3.12, `sum` corrects for rounding, which JavaScript does not.
    return reduce(add, numbers, 0.0)


def _round(number: float, places: int) -> float:
    """Halves go up, where Python's go to the even digit."""
    scaled = (number + sys.float_info.epsilon) * 10**places
    return plain_number(math.floor(scaled + 0.5) / 10**places) if scaled < 2**52 else number


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
