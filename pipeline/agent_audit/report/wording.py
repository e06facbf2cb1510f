"""The sentences that every kind of report shares."""

from collections.abc import Iterable, Iterator

from agent_audit.records.run import Run
from agent_audit.records.summary import Lift, Rate, Summary
from agent_audit.text.phrases import count_of

LIFTS = {
    "helps": "Lift: the skill helps",
    "hurts": "Lift: the skill hurts",
    "undecided": "Lift: undecided",
}


def describe_labels(summary: Summary) -> Iterator[str]:
    if "mock" in summary.labels:
        yield "Mock: the output was scripted, and says nothing about how a real model follows this skill."
    if "small-model" in summary.labels:
        yield "Small model: a failure may be the model's limit rather than the skill's fault."
    if "provisional" in summary.labels:
        number = count_of(summary.assertions.provisional, "assertion")
        yield f"Provisional: {number} chosen on these very replies. The next run tries them on fresh ones."


def describe_coverage(summary: Summary) -> Iterator[str]:
    # A comparison that code can grade runs with no writer.
    coverage, can_write = summary.coverage, summary.writer != "none"
    if coverage.claims_found:
        yield f"Coverage: {coverage.claims_tested} of {count_of(coverage.claims_found, 'rule')} tested."
    elif summary.cases.total and summary.rubric is None and can_write:
        yield "Coverage: the suite names no rules. `agent-audit run PATH --extend` finds them and adds cases."
    if coverage.unread_statements:
        unread = coverage.unread_files
        files = ", ".join(unread) if len(unread) <= 3 else count_of(len(unread), "file")
        yield f"Not yet read for rules: {count_of(coverage.unread_statements, 'statement')} in {files}."
    if coverage.cover_command and can_write:
        price = f"about {count_of(coverage.cover_calls, 'call')}, {describe_dollars(coverage.cover_usd)}"
        yield f"Test the rest with `agent-audit run PATH --cover all` ({price})."


def describe_measures(summary: Summary) -> Iterator[str]:
    assertions = summary.assertions
    yield from describe_coverage(summary)
    if summary.sources and (len(summary.sources) > 1 or "schemas.json" not in summary.sources[0]):
        yield f"Cases came from {', '.join(summary.sources)}."
    if assertions.pass_without_skill:
        share = f"{assertions.pass_without_skill} of {count_of(assertions.total, 'assertion')}"
        yield f"{share} passed without the skill too, and so are no evidence for it."
    if lift := describe_lift(summary.lift):
        yield lift
    if reliability := summary.reliability:
        cases = count_of(reliability.cases, "case")
        streak = f"{reliability.k} trials in a row"
        yield f"Reliability: a case passes {streak} {reliability.rate:.0%} of the time, over {cases}."
    if (rubric := summary.rubric) and rubric.mean is not None and rubric.spread is not None:
        span = f"{count_of(rubric.scored, 'trial')}, from {rubric.spread[0]:.1f} to {rubric.spread[1]:.1f}"
        means = ", ".join(f"{name} {mean:.1f}" for name, mean in rubric.criteria.items())
        gap = (
            f" Judge runs differed by up to {rubric.judge_spread}." if rubric.judge_spread is not None else ""
        )
        yield f"Rubric: {rubric.mean:.2f} of 5 over {span}. {means}.{gap}"
    if triggers := summary.triggers:
        yield f"Triggers: precision {describe_rate(triggers.precision)}, recall {describe_rate(triggers.recall)}."


def describe_lift(lift: Lift) -> str | None:
    if not lift.wins + lift.losses + lift.ties:
        return None
    score = f"won {count_of(lift.wins, 'case')}, lost {lift.losses} and tied {lift.ties}"
    text = f"{LIFTS[lift.verdict]}. Against no skill it {score}"
    if lift.interval:
        text += f" (it wins {lift.interval[0]:.0%} to {lift.interval[1]:.0%} of untied cases)"
    if lift.extra_tokens is not None and lift.extra_ms is not None:
        text += f", at {lift.extra_tokens:+z,.0f} tokens and {lift.extra_ms / 1000:+z.1f} s a trial"
    if lift.left_out:
        text += f". It leaves out {count_of(lift.left_out, 'case')} without a fresh trial in both arms"
    if lift.more_cases:
        text += f". About {count_of(lift.more_cases, 'more case')} would decide"
    return f"{text}."


def describe_rate(rate: Rate) -> str:
    if rate.value is None or rate.interval is None:
        return "unknown (no data)"
    return f"{rate.value:.0%} ({rate.hits} of {rate.total}; {rate.interval[0]:.0%} to {rate.interval[1]:.0%})"


def spell_dollars(amount: float | None, column: Iterable[float | None] = ()) -> str:
    """With as many places as it takes for it, and the rest of its column, not to read as nothing."""
    if amount is None:
        return "unknown"
    least = min(filter(None, [amount, *column]), default=1)
    return f"${amount:,.{2 if least >= 0.1 else 4 if least >= 0.001 else 7}f}"


def describe_dollars(cost_usd: float | None) -> str:
    return "cost unknown" if cost_usd is None else spell_dollars(cost_usd)


def describe_cost(run: Run) -> str:
    summary, program = run.summary, run.target.program
    calls = count_of(sum(summary.calls.values()), "call")
    tokens = count_of(summary.usage.total_tokens, "token")
    cost = describe_dollars(summary.cost_usd)
    runner = f"{summary.runner} runner" + (f" ({program})" if program else "")
    if "host" in summary.labels:
        return f"{summary.model}, {runner}: {calls}"
    return f"{summary.model}, {runner}: {calls}, {tokens}, {cost}, {summary.duration_s:.0f} s"
