"""A diff as terminal text: each changed case beside the lines that were edited."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from agent_audit.records.diff import CaseChange, Diff, Edit
from agent_audit.report.plain import join_blocks, printable
from agent_audit.text.phrases import count_of, name_cases, shorten

_COLOURS = {"regressed": "red", "failed": "red", "fixed": "green"}
_MOST_BLOCKS = 30
_MOST_CASES = 5
_MOST_LINES = 8


def render_diff(diff: Diff) -> str:
    groups: dict[tuple[str, bool, tuple[int, ...]], list[CaseChange]] = {}
    for change in diff.changes:
        groups.setdefault((change.kind, change.stale, change.edits), []).append(change)
    shown = {index for change in diff.changes for index in change.edits}
    blocks = [list(_group_lines(changes, diff.edits)) for changes in groups.values()]
    blocks += [list(_other_edit_lines(edit)) for index, edit in enumerate(diff.edits) if index not in shown]
    if rest := blocks[_MOST_BLOCKS:]:
        blocks[_MOST_BLOCKS:] = [[f"{len(rest):,} more changes and edits. --json lists them all."]]
    title = f"{shorten(diff.skill, 80)}, {diff.before} → {diff.after}: {_headline(diff)}"
    head = [title + " [mock]" * diff.mock, *(f"Warning: {warning}" for warning in diff.warnings)]
    tail = [] if diff.edits else ["The skill's text is the same on both sides."]
    return join_blocks(list(map(printable, head)), *blocks, tail)


def _headline(diff: Diff) -> str:
    counts = Counter[str](change.kind for change in diff.changes)
    counts["still failing"] = len(diff.still_failing)
    found = ", ".join(f"{number:,} {kind}" for kind, number in counts.items() if number)
    if not diff.compared:
        return "no case could be compared" + (f" ({found})" if found else "")
    return f"{found or 'no result changed'}; {count_of(diff.compared, 'case')} compared"


def _group_lines(changes: Sequence[CaseChange], edits: Sequence[Edit]) -> Iterator[str]:
    first = changes[0]
    badge = click.style(first.kind.upper(), fg=_COLOURS.get(first.kind, "yellow"), bold=True)
    stale = " (stale)" * (first.stale and first.kind != "stale")
    yield f"{badge} {count_of(len(changes), 'case')}{stale}"
    for index in first.edits:
        yield printable(f"  {edits[index].file}:{edits[index].line}")
        yield from _edit_lines(edits[index])
    for change in changes[:_MOST_CASES]:
        lines = [f"  case {change.case}: {change.prompt}"]
        lines += [f"    {shorten(change.reason, 300)}"] if change.reason else []
        lines += [
            f"    {one.before or 'new'} → {one.after}: {shorten(f'{one.text}: {one.evidence}', 300)}"
            for one in change.assertions
        ]
        yield from map(printable, lines)
    if rest := changes[_MOST_CASES:]:
        yield f"  and {count_of(len(rest), 'more case')}"


def _other_edit_lines(edit: Edit) -> Iterator[str]:
    reach = f"reached by {name_cases(edit.cases)}" if edit.cases else "no case reaches it"
    yield f"{click.style('EDITED', bold=True)} {printable(f'{edit.file}:{edit.line}, {reach}')}"
    yield from _edit_lines(edit)


def _edit_lines(edit: Edit) -> Iterator[str]:
    for sign, lines, colour in (("-", edit.removed, "red"), ("+", edit.added, "green")):
        yield from (
            click.style(printable(f"    {sign} {line[:400]}"), colour) for line in lines[:_MOST_LINES]
        )
        if rest := lines[_MOST_LINES:]:
            yield f"    {sign} and {count_of(len(rest), 'more line')}"
