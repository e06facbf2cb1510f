"""How the rules fared in real conversations, as terminal text and as a page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from agent_audit.exit_codes import verdict_of
from agent_audit.records.real_use import RealUse, RuleInUse
from agent_audit.records.status import Status
from agent_audit.report.page.rendering import render_page
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.wording import describe_dollars
from agent_audit.store.paths import REPORT_FILE
from agent_audit.text.phrases import count_of, shorten

_SHOWN_SIGHTINGS, _SHOWN_RULES = 3, 20
_COLOURS = {"passed": "green", "failed": "red", "incomplete": "yellow"}
_LABELS = {
    "mock": "Mock: the marks were scripted, and say nothing about these conversations.",
    "host": "Host: your agent's subagents were the judge. The model and the cost are unknown.",
    "small-model": "Small model: its word alone is not enough to fail a rule. Name a capable --judge.",
}


def render_real_use(result: RealUse) -> str:
    verdict = verdict_of(result.exit_code)
    title = f"{shorten(result.skill, 80)}: {result.headline}" + " [mock]" * ("mock" in result.labels)
    blocks = [
        *(list(_rule_lines(rule)) for rule in result.claims if rule.broken or rule.is_open),
        _draw_table([rule for rule in result.claims if _name_status(rule) == "passed"]),
        _list_notes(result),
        [f"{_describe_cost(result)}. See {near(Path(result.run_dir, REPORT_FILE))}"],
    ]
    badge = click.style(verdict.upper(), fg=_COLOURS[verdict], bold=True)
    return join_blocks([f"{badge} {printable(title)}"], *([*map(printable, block)] for block in blocks))


def render_real_use_page(result: RealUse) -> str:
    return render_page(
        "real_use.html",
        result=result,
        verdict=verdict_of(result.exit_code),
        name_status=_name_status,
        rates=_describe_rates,
        notes=_list_notes(result),
        cost=_describe_cost(result),
    )


def _name_status(rule: RuleInUse) -> Status:
    return "failed" if rule.broken else "undecided" if rule.is_open else "passed" if rule.kept else "not run"


def _describe_rates(rule: RuleInUse) -> str:
    used = f"kept in {rule.kept} of {rule.kept + rule.broken}" if rule.kept + rule.broken else ""
    used = ", ".join(filter(None, [used, f"{rule.undecided} undecided" * bool(rule.undecided)]))
    unused = "not called for" if rule.not_called_for else "not graded"
    tested = f"passed {rule.in_tests} trials" if rule.in_tests else "not run"
    return f"real use: {used or unused}; tests: {tested}"


def _rule_lines(rule: RuleInUse) -> Iterator[str]:
    yield f"{_name_status(rule).upper()} {shorten(rule.id, 80)}  {rule.file}:{rule.line}"
    yield f"  says: {shorten(rule.rule, 200)}"
    yield f"  {_describe_rates(rule)}"
    worst = [one for one in rule.sightings if one.mark == ("broken" if rule.broken else "undecided")]
    for one in worst[:_SHOWN_SIGHTINGS]:
        yield f"  - {one.reason}" + (f' "{one.quote}"' if one.quote else "")
        yield f"    {one.command or one.log}"
    if worst[_SHOWN_SIGHTINGS:]:
        yield f"  and {len(worst) - _SHOWN_SIGHTINGS:,} more in the report"


def _draw_table(rules: Sequence[RuleInUse]) -> list[str]:
    shown = {shorten(rule.id, 40): rule for rule in rules[:_SHOWN_RULES]}
    width = max(map(len, shown), default=0)
    more = [f"and {len(rules) - _SHOWN_RULES:,} more in the report"] * (len(rules) > _SHOWN_RULES)
    return [*(f"PASSED {name:{width}}  {_describe_rates(rule)}" for name, rule in shown.items()), *more]


def _list_notes(result: RealUse) -> list[str]:
    logs, unused = result.logs, [rule for rule in result.claims if _name_status(rule) == "not run"]
    uncalled = sum(rule.not_called_for > 0 for rule in unused)
    gaps = {
        "No conversation called for {}.": uncalled,
        "Not graded: {} that no conversation's version of the skill had.": len(unused) - uncalled,
    }
    counts = f"{logs.graded:,} graded, {logs.skipped:,} skipped" + f", {logs.errored:,} errored" * bool(
        logs.errored
    )
    return [
        *(gap.format(count_of(count, "rule")) for gap, count in gaps.items() if count and logs.graded),
        f"{count_of(logs.read, 'log')} read ({counts}), and {logs.unreadable:,} unreadable.",
        *result.notes,
        *(_LABELS[label] for label in result.labels if label in _LABELS),
    ]


def _describe_cost(result: RealUse) -> str:
    return (
        f"{result.judge}: {count_of(sum(result.calls.values()), 'call')}, {describe_dollars(result.cost_usd)}"
    )
