"""A run as terminal text, in a screen: the verdict, what needs action, and how much it covers."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.status import Status
from agent_audit.records.summary import Summary
from agent_audit.report.changes import describe_review
from agent_audit.report.commands import Commands, say
from agent_audit.report.items import ReportItem, list_items, list_next_steps
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.status import (
    case_status,
    claim_status,
    count_claims,
    count_statuses,
    run_status,
    spell_counts,
)
from agent_audit.report.wording import describe_cost, describe_labels, describe_measures
from agent_audit.text.phrases import count_of, shorten

# With the lines of progress before it, the review of a commit then fits in 30 lines.
REVIEW_LINES = 25
_AUDIT_LINES = {"flash": 44, "comprehensive": 56}
_LEAST_REMARKS = 3
_MOST_REMARKS = 14
_MOST_RULES = 10
_MOST_REWRITTEN = 12
_MOST_DETAILS = 8
_LONGEST_LINE = 320
_COLOURS = {"passed": "green", "fixed": "green", "failed": "red"}


def render_run(run: Run) -> str:
    summary, commands = run.summary, Commands.of(run)
    items, review = list_items(summary, commands), describe_review(summary)
    title = f"{shorten(summary.skill, 80)}: {summary.headline}" + " [mock]" * ("mock" in summary.labels)
    head = [
        f"{badge(run_status(summary))} {printable(title)}",
        *_plain(filter(None, [review, summary.stopped and commands.complete(summary.stopped)])),
    ]
    is_advised = any(item.steps and item.needs_look for item in items)
    is_advised |= not summary.exit_code and any(action.kind == "outdated" for action in summary.actions)
    is_advised &= not summary.stopped
    foot = _plain(
        [
            *(f"Next: {say(one)}" for one in list_next_steps(summary, commands)[: not is_advised]),
            f"{describe_cost(run)}. Saved in {near(Path(summary.run_dir))}",
        ]
    )
    has_table = not review and len(summary.claims) <= _MOST_RULES and sum(one.needs_look for one in items) < 2
    remarks = _plain(map(commands.complete, _list_remarks(run, with_rules=not has_table)))
    table = _plain(_list_rules(summary)) if has_table else []
    # Each block but the first has a blank line above it.
    room = (REVIEW_LINES if review else _AUDIT_LINES[summary.mode] - len(table)) - len(head) - len(foot) - 2
    found = show_items(items, room - min(len(remarks), _LEAST_REMARKS if review else _MOST_REMARKS))
    maiden = (result for result in run.cases if result.case.protocol == "maiden")
    return join_blocks(
        _keep_first(_plain(summary.rewritten), _MOST_REWRITTEN, "line"),
        _plain(line for result in maiden for line in _maiden_lines(result)),
        head,
        found,
        _plain(_question_lines(summary)),
        table,
        [*_keep_first(remarks, min(room - len(found), _MOST_REMARKS), "note"), *foot],
    )


def badge(status: Status) -> str:
    return click.style(status.upper(), fg=_COLOURS.get(status, "yellow"), bold=True)


def show_items(items: Sequence[ReportItem], room: int) -> list[str]:
    """At most `room` lines. The worst is whole, the next are brief or whole as there is room, and the rest are counted.

    The first error is always among them, as it may hide any other result.
    """
    shown: dict[int, list[str]] = {}
    first_error = [number for number, item in enumerate(items) if item.status == "errored"][:1]
    for number in dict.fromkeys([0, *first_error, *range(len(items))] if items else []):
        lines = _show_item(items[number], whole=number == 0 and items[0].needs_look)
        if shown and len(lines) + (len(shown) + 1 < len(items)) > room:
            break
        shown[number], room = lines, room - len(lines)
    rest = [item.status for number, item in enumerate(items) if number not in shown]
    room -= bool(rest)
    for number in sorted(shown):
        item = items[number]
        lines = _show_item(item, whole=item.needs_look or bool(item.action and item.details))
        if len(lines) - len(shown[number]) <= room:
            shown[number], room = lines, room - len(lines) + len(shown[number])
    lines = [line for number in sorted(shown) for line in shown[number]]
    if rest:
        lines.append(f"{len(rest):,} more in the report: {spell_counts(count_statuses(rest))}.")
    return lines if not lines or lines[-1] else lines[:-1]


def _show_item(item: ReportItem, *, whole: bool) -> list[str]:
    head = (
        f"{badge(item.status)} "
        + _plain([shorten(item.title, 160) + (f"  {item.place}" if item.place else "")])[0]
    )
    steps = [f"→ {say(one)}" for one in item.steps]
    if not whole:
        reason = _plain([f"  ({item.gist.rstrip('.')})"])[0] if item.gist else ""
        return [head + reason, *_plain(f"  {line}" for line in steps[:1])]
    details = [line[:2] * line.startswith("  ") + _fit(line) for line in item.details]
    lines = [*filter(None, [item.reason]), *_keep_first(details, _MOST_DETAILS, "line"), *steps]
    return [head, *_plain(f"  {line}" for line in lines), ""]


def _fit(line: str) -> str:
    """Spacing is kept, since it lines up the two sides of a change."""
    return line.strip() if len(line) <= _LONGEST_LINE else shorten(line, _LONGEST_LINE)


def _plain(lines: Iterable[str]) -> list[str]:
    return [printable(line.replace("\n", " ")) for line in lines]


def _keep_first(lines: list[str], most: int, noun: str) -> list[str]:
    if len(lines) <= most:
        return lines
    kept = lines[: max(most - 1, 1)]
    return [*kept, f"{count_of(len(lines) - len(kept), 'more ' + noun)} in the report."]


def _maiden_lines(result: CaseResult) -> list[str]:
    name, trial = result.case.id, result.shown_trial
    if result.verdict == "passed":
        return [f"  ok   {name}"]
    if result.verdict != "failed" or trial is None:
        return [f"  {case_status(result).upper()} {name} — {result.reason or ''}"]
    missing = [
        one.assertion.check.value
        for one in result.assertions
        if one.outcome == "failed" and one.assertion.check
    ]
    answer = shorten(trial.answer.output or "", 500)
    return [f"  FAIL {name} — missing {json.dumps(missing, ensure_ascii=False)}", f"       answer: {answer}"]


def _question_lines(summary: Summary) -> Iterator[str]:
    if summary.questions:
        yield "The skill has no rule that can be tested. For its author:"
        yield from (f"  - {question}" for question in summary.questions)


def _list_rules(summary: Summary) -> list[str]:
    rows = [
        (
            claim_status(claim),
            f"{claim.file or ''}:{claim.line}" if claim.line else "",
            shorten(claim.current_words or claim.quote, 72),
        )
        for claim in sorted(summary.claims, key=lambda claim: (claim.file or "", claim.line or 0))
    ]
    width = max((len(place) for _, place, _ in rows), default=0)
    return [f"  {status:<9} {place:<{width}}  {words}" for status, place, words in rows]


def _list_remarks(run: Run, *, with_rules: bool) -> Iterator[str]:
    """What qualifies the verdict comes first, as the last may find no room."""
    summary = run.summary
    if with_rules and summary.claims:
        yield f"Rules: {spell_counts(count_claims(summary.claims))}."
    yield from describe_labels(summary)
    yield from summary.notes
    counts = Counter(finding.severity for finding in run.findings if finding.severity != "advice")
    if found := ", ".join(count_of(number, severity) for severity, number in sorted(counts.items())):
        yield f"Lint: {found}. See them with `agent-audit lint PATH`."
    yield from describe_measures(summary)
