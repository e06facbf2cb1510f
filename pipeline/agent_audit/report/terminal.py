"""A run as terminal text, in about a screen: the verdict, what needs action, and how much it covers."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from agent_audit.records.edit import EditResult
from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.report.commands import Commands
from agent_audit.report.edits import count_outcomes, describe_edits, outline_edit, sort_edits
from agent_audit.report.items import Item, list_edit_items, list_next_steps, list_other_items
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.status import claim_status, count_claims, run_status, spell_counts
from agent_audit.report.wording import describe_cost, describe_labels, describe_measures
from agent_audit.text.phrases import count_of, shorten

FLASH_ITEMS = 3
_LINES_FOR_ITEMS = {"flash": 24, "comprehensive": 36}
_MOST_NAMED = 4
_MOST_QUIET_EDITS = 4
_MOST_CLAIMS = 10
_MOST_NOTES = 5
_MOST_CHANGES = 12
_LONGEST_LINE = 320
_COLOURS = {"passed": "green", "failed": "red", "error": "red"}


def render_run(run: Run) -> str:
    summary, commands = run.summary, Commands.of(run)
    title = f"{shorten(summary.skill, 80)}: {summary.headline}" + " [mock]" * ("mock" in summary.labels)
    maiden = (result for result in run.cases if result.case.protocol == "maiden")
    edits, others = (
        list_edit_items(summary.edits, commands, summary.actions),
        list_other_items(summary, commands),
    )
    whole, named = _share_room([*edits, *others], summary.mode)
    remarks = [
        *describe_measures(summary),
        *_lint_lines(run),
        *describe_labels(summary),
        *_keep_first(summary.notes, _MOST_NOTES, "note"),
    ]
    is_advised = any(item.advice and item.level != "notice" for item in whole) and not summary.stopped
    steps = [] if is_advised else list_next_steps(summary, commands)[:1]
    return join_blocks(
        _plain(_keep_first(summary.changes, _MOST_CHANGES, "line")),
        _plain(line for result in maiden for line in _maiden_lines(result)),
        [f"{_badge(run_status(summary), summary.verdict)} {printable(title)}"],
        _plain([commands.complete(summary.stopped)] if summary.stopped else []),
        _plain(
            [
                *map(commands.complete, describe_edits(summary)),
                *([] if edits else outline_edits(summary.edits)),
            ]
        ),
        *map(show_item, whole),
        name_items(named),
        _plain(outline_edits(summary.edits) if 0 < len(edits) < FLASH_ITEMS else []),
        _plain(_question_lines(summary)),
        _plain(_claim_lines(summary, in_full=len(whole) < 2)),
        _plain(map(commands.complete, remarks)),
        _plain(
            [
                *(f"Next: {step}" for step in steps),
                f"{describe_cost(run)}. Saved in {near(Path(summary.run_dir))}",
            ]
        ),
    )


def _badge(word: str, kind: str) -> str:
    return click.style(word.upper(), fg=_COLOURS.get(kind, "yellow"), bold=True)


def show_item(item: Item) -> list[str]:
    details = [line[:2] * line.startswith("  ") + _fit(line) for line in item.details]
    return [
        f"{_badge(item.word, item.level)} {printable(_name(item))}",
        *_plain(f"  {line}" for line in [*details, *([f"→ {item.advice}"] if item.advice else [])]),
    ]


def name_items(items: Sequence[Item]) -> list[str]:
    if not items:
        return []
    rest = Counter(item.word.lower() for item in items[_MOST_NAMED:])
    counts = ", ".join(f"{number:,} {word}" for word, number in rest.items())
    names = [f"{item.word.lower()} {shorten(_name(item), 80)}" for item in items[:_MOST_NAMED]]
    return _plain(
        [f"{len(items):,} more in the report: " + "; ".join([*names, *[f"and {counts}"] * bool(rest)])]
    )


def outline_edits(edits: Sequence[EditResult]) -> Iterator[str]:
    """The edits that need no action."""
    quiet = [edit for edit in sort_edits(edits) if not edit.blocking]
    yield from (f"  {edit.outcome:<7} {outline_edit(edit)}" for edit in quiet[:_MOST_QUIET_EDITS])
    if rest := quiet[_MOST_QUIET_EDITS:]:
        yield f"  and {count_outcomes(rest)}"


def _share_room(items: Sequence[Item], mode: str) -> tuple[list[Item], list[Item]]:
    """Those shown whole, and those only named. The first error is always whole, as it may hide any other result."""
    first_error = next((item for item in items if item.action and item.action.kind == "error"), None)
    whole, named, room, shown = [], list[Item](), _LINES_FOR_ITEMS[mode], 0
    for item in items:
        room -= len(item.details) + 3
        if item is first_error:
            whole.append(item)
        elif not shown or (room >= 0 and (mode != "flash" or shown < FLASH_ITEMS)):
            whole.append(item)
            shown += 1
        else:
            named.append(item)
    return whole, named


def _name(item: Item) -> str:
    return shorten(item.title, 200) + (f"  {item.place}" if item.place else "")


def _fit(line: str) -> str:
    """Spacing is kept, since it lines up the two sides of an edit."""
    flat = line.strip().replace("\n", " ")
    return flat if len(flat) <= _LONGEST_LINE else shorten(flat, _LONGEST_LINE)


def _plain(lines: Iterable[str]) -> list[str]:
    return [printable(line) for line in lines]


def _keep_first(lines: Sequence[str], most: int, noun: str) -> Sequence[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"{count_of(len(lines) - most, 'more ' + noun)} in the report."]


def _maiden_lines(result: CaseResult) -> list[str]:
    name, trial = result.case.id, result.shown_trial
    if result.verdict == "passed":
        return [f"  ok   {name}"]
    if result.verdict != "failed" or trial is None:
        return [f"  {result.verdict.upper()} {name} — {result.reason or ''}"]
    missing = [
        one.assertion.check.value
        for one in result.assertions
        if one.outcome == "failed" and one.assertion.check
    ]
    answer = shorten(trial.answer.output or "", 500)
    return [f"  FAIL {name} — missing {json.dumps(missing, ensure_ascii=False)}", f"       answer: {answer}"]


def _question_lines(summary: Summary) -> Iterator[str]:
    if summary.questions:
        yield "The skill makes no claim that can be tested. For its author:"
        yield from (f"  - {question}" for question in summary.questions)


def _claim_lines(summary: Summary, *, in_full: bool) -> list[str]:
    """A row for each claim while they are few, and otherwise their counts."""
    if summary.claims and (len(summary.claims) > _MOST_CLAIMS or not in_full):
        return [f"Claims: {spell_counts(count_claims(summary.claims))}."]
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


def _lint_lines(run: Run) -> list[str]:
    counts = Counter(finding.severity for finding in run.findings if finding.severity != "advice")
    found = ", ".join(count_of(number, severity) for severity, number in sorted(counts.items()))
    return [f"Lint: {found}. See them with `agent-audit lint PATH`."] if counts else []
