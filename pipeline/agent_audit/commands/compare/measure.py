"""Measure each target on the same cases, apply the hard gates, and choose one."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean

from agent_audit.commands.compare.choice import ScoredTarget, choose
from agent_audit.records.call import FREE
from agent_audit.records.comparison import Comparison, Entry, Gate, TargetResult, ending_of
from agent_audit.records.result import CaseResult
from agent_audit.records.trial import Trial
from agent_audit.results.statistics import percentile, wilson
from agent_audit.text.phrases import count_of


def compare(entries: Sequence[Entry], *, max_latency_ms: int | None = None) -> Comparison:
    """A trial slower than `max_latency_ms` fails. One that ended in an error neither passes nor fails."""
    graded = {one.key for entry in entries for case in entry.cases for one in case.assertions if one.grades}
    candidates = [_measure(entry, graded, max_latency_ms or math.inf) for entry in entries]
    choice, reason = choose(candidates)
    results = sorted(
        (one.result for one in candidates),
        key=lambda one: (
            one.target_id != choice,
            not one.eligible,
            1 if one.pass_rate is None else -one.pass_rate,
            math.inf if one.trial_cost_usd is None else one.trial_cost_usd,
        ),
    )
    conditions = _state_conditions(entries, max_latency_ms)
    return Comparison(targets=tuple(results), choice=choice, reason=reason, conditions=conditions)


def _measure(entry: Entry, graded: Collection[str], limit_ms: float) -> ScoredTarget:
    # If only other targets can be graded on an assertion, leave its case out: it would be easier here.
    whole = [
        case
        for case in entry.cases
        if not any(one.outcome == "untestable" and one.key in graded for one in case.assertions)
    ]
    outcomes = {str(case.case.id): found for case in whole if (found := _outcomes(case, limit_ms))}
    shares = {name: fmean(own) for name, own in outcomes.items()}
    repeated = [max(shares[name], 1 - shares[name]) for name, own in outcomes.items() if len(own) > 1]
    trials = [trial for case in entry.cases for trial in _own_trials(case)]
    endings = Counter(ending_of(trial.answer) for trial in trials)
    latencies = sorted(trial.duration_ms for trial in trials if trial.answer.fault is None)
    critical_failures = sum(_fails_critically(case, limit_ms) for case in entry.cases)
    costs = [trial.answer.usage.cost_usd for trial in trials]
    known_usd = round(math.fsum(cost or 0 for cost in costs), 9)
    overspent = entry.budget_usd is not None and known_usd > entry.budget_usd
    failed: dict[Gate, object] = {
        "critical_failure": critical_failures,
        "budget_exceeded": endings["refused"] or overspent,
        "provider_error": endings["errored"],
        "cost_bound_violation": endings["over_bound"],
    }
    gates = tuple(gate for gate, cause in failed.items() if cause)
    if not gates and _is_untested(entry.cases):
        gates = ("untested",)
    if not gates and shares and not any(shares.values()):
        gates = ("passes_nothing",)
    result = TargetResult(
        target_id=entry.target_id,
        model=entry.profile.model,
        runner=entry.profile.runner,
        program=entry.profile.program,
        mock=entry.profile.mock,
        eligible=not gates,
        gate_failures=gates,
        pass_rate=fmean(shares.values()) if shares else None,
        interval=wilson(math.fsum(shares.values()), len(shares)) if shares else None,
        cases=len(shares),
        cases_total=len(entry.cases),
        stability=fmean(repeated) if repeated else None,
        critical_failures=critical_failures,
        failed_cases=tuple(name for name, share in shares.items() if share < 1),
        trials=len(trials),
        completed=endings["completed"],
        errored=endings["errored"],
        refused=endings["refused"],
        over_bound=endings["over_bound"],
        too_slow=sum(latency > limit_ms for latency in latencies),
        first_error=_first_error(entry.cases, trials),
        latency_p50_ms=percentile(latencies, 50),
        latency_p95_ms=percentile(latencies, 95),
        input_tokens=sum(trial.answer.usage.input_tokens for trial in trials),
        output_tokens=sum(trial.answer.usage.output_tokens for trial in trials),
        cost_usd=None if None in costs and entry.profile.price != FREE else known_usd,
        trial_cost_usd=_trial_cost(entry.cases),
        budget_usd=entry.budget_usd,
    )
    return ScoredTarget(result, shares)


def _own_trials(case: CaseResult) -> list[Trial]:
    return [trial for trial in case.trials if trial.arm == "skill"]


def _outcomes(case: CaseResult, limit_ms: float) -> list[bool]:
    """Whether each trial passed, for those that count and were decided."""
    by_trial: dict[str, list[bool | None]] = defaultdict(list)
    for one in case.assertions:
        # If an assertion is pending or untestable, its failures are unconfirmed, so they count as undecided.
        doubted = one.outcome in ("pending", "untestable")
        for grade in one.grades:
            if grade.counted and one.dropped is None:
                by_trial[grade.trial_id].append(None if doubted and not grade.passed else grade.passed)
    outcomes = []
    for trial in _own_trials(case):
        marks = by_trial[trial.id]
        if marks and (False in marks or trial.duration_ms > limit_ms):
            outcomes.append(False)
        elif marks and None not in marks:
            outcomes.append(True)
    return outcomes


def _fails_critically(case: CaseResult, limit_ms: float) -> bool:
    if case.case.rules.strict:
        return case.case.critical and not all(_outcomes(case, limit_ms))
    return case.case.critical and case.verdict == "failed"


def _is_untested(cases: Sequence[CaseResult]) -> bool:
    """Having failed no critical case means nothing until each of them has a verdict."""
    undecided = [case for case in cases if case.verdict not in ("passed", "failed")]
    graded = any(one.outcome in ("passed", "failed", "flaky") for case in cases for one in case.assertions)
    return not graded or any(case.case.critical for case in undecided)


def _first_error(cases: Sequence[CaseResult], trials: Sequence[Trial]) -> str | None:
    faults = (trial.answer.fault.message for trial in trials if trial.answer.fault)
    return next(faults, None) or next((case.reason for case in cases if case.reason), None)


def _trial_cost(cases: Sequence[CaseResult]) -> float | None:
    """Averaged within each case first, so that retries do not make a target look dearer."""
    means = []
    for case in cases:
        costs = [trial.answer.usage.cost_usd for trial in _own_trials(case) if trial.answer.fault is None]
        if None in costs:
            return None
        means += [fmean(cost or 0 for cost in costs)] if costs else []
    return round(fmean(means), 12) if means else None


def _state_conditions(entries: Sequence[Entry], max_latency_ms: int | None) -> str:
    cases = [case for entry in entries for case in entry.cases]
    repeats = sorted({len(_own_trials(case)) for case in cases} - {0}) or [0]
    spread = f"{repeats[0]} to " if len(repeats) > 1 else ""
    terms = [
        count_of(len({case.case.id for case in cases}), "case"),
        f"{spread}{count_of(repeats[-1], 'trial')} of each",
    ]
    if max_latency_ms is not None:
        terms.append(f"a limit of {max_latency_ms:,} ms a trial")
    text = (
        f"This holds only for what was run: {', '.join(terms)}, and the settings, prices and machine of this "
        "run. It is no measure of ability or safety in general, and no approval to deploy."
    )
    if mocks := ", ".join(entry.target_id for entry in entries if entry.profile.mock):
        text += f" Mock: the output of {mocks} was scripted, and says nothing about any real model."
    return " ".join([text, *dict.fromkeys(note for entry in entries for note in entry.profile.notes)])
