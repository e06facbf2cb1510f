"""A diff as terminal text or Markdown: what each edit did, then each other changed case with its two replies."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from agent_audit.records.diff import CaseChange, Diff, Edit
from agent_audit.report.commands import Commands
from agent_audit.report.edits import set_side_by_side
from agent_audit.report.items import list_edit_items
from agent_audit.report.markdown import show_items, show_quiet_edits
from agent_audit.report.markdown_text import as_block, as_code, as_prose
from agent_audit.report.plain import join_blocks, printable
from agent_audit.report.terminal import name_items, outline_edits, show_item
from agent_audit.text.phrases import count_of, name_cases, shorten

_COLOURS = {"regressed": "red", "failed": "red", "fixed": "green"}
_MOST_EDITS = 10
_MOST_BLOCKS = 30
_MOST_CASES = 5
_MOST_LINES = 8
_NO_EDIT = "The skill's text is the same on both sides."


def render_diff(diff: Diff, commands: Commands) -> str:
    items, blocks = list_edit_items(diff.edits, commands), _list_blocks(diff)
    title = f"{shorten(diff.skill, 80)}, {diff.before} → {diff.after}: {_headline(diff)}"
    head = [title + " [mock]" * diff.mock, *(f"Warning: {commands.complete(one)}" for one in diff.warnings)]
    tail = outline_edits(_list_harmless(diff)) if diff.edits else [_NO_EDIT]
    return join_blocks(
        list(map(printable, head)),
        *map(show_item, items[:_MOST_EDITS]),
        name_items(items[_MOST_EDITS:]),
        *blocks,
        list(map(printable, tail)),
    )


def list_markdown_blocks(diff: Diff, commands: Commands) -> Iterator[str]:
    sides = as_code(f"{diff.before} → {diff.after}")
    yield f"### {as_code(diff.skill, 80)}, {sides}: {as_prose(_headline(diff))}" + " (mock)" * diff.mock
    yield from (f"> {as_prose(commands.complete(warning))}" for warning in diff.warnings)
    yield from show_items(list_edit_items(diff.edits, commands))
    yield from (as_block(map(click.unstyle, block)) for block in _list_blocks(diff))
    yield from show_quiet_edits(_list_harmless(diff)) if diff.edits else [_NO_EDIT]


def _list_harmless(diff: Diff) -> list[Edit]:
    return [edit for edit in diff.edits if _is_harmless(edit)]


def _is_harmless(edit: Edit) -> bool:
    return not edit.blocking and edit.outcome != "unverified"


def _list_changes(diff: Diff) -> list[CaseChange]:
    """Changed words are no news once their edits have been tested."""
    return [
        change
        for change in diff.changes
        if change.kind != "stale"
        or not change.edits
        or any(diff.edits[index].outcome == "unverified" for index in change.edits)
    ]


def _list_blocks(diff: Diff) -> list[list[str]]:
    """The changes that no faulty edit accounts for, and the edits that were not tested."""
    groups: dict[tuple[str, bool, tuple[int, ...]], list[CaseChange]] = {}
    for change in _list_changes(diff):
        culprits = (edit for edit in diff.edits if edit.outcome == "broke" and change.case in edit.cases)
        if change.kind not in ("regressed", "failed") or not any(culprits):
            groups.setdefault((change.kind, change.stale, change.edits), []).append(change)
    shown = {index for _, _, edits in groups for index in edits}
    blocks = [list(_group_lines(changes, diff.edits)) for changes in groups.values()]
    blocks += [
        list(_untested_lines(edit))
        for index, edit in enumerate(diff.edits)
        if index not in shown and edit.outcome == "unverified" and not edit.blocking
    ]
    if rest := blocks[_MOST_BLOCKS:]:
        blocks[_MOST_BLOCKS:] = [[f"{len(rest):,} more changes and edits. Add --json to list them all."]]
    return blocks


def _headline(diff: Diff) -> str:
    counts = Counter[str](change.kind for change in _list_changes(diff))
    counts["still failing"] = len(diff.still_failing)
    found = ", ".join(f"{number:,} {kind}" for kind, number in counts.items() if number)
    blocking = sum(edit.blocking for edit in diff.edits)
    edits = f"; {count_of(blocking, 'edit')} to look at" if blocking else ""
    if not diff.compared:
        return "no case could be compared" + (f" ({found})" if found else "") + edits
    return f"{found or 'no result changed'}; {count_of(diff.compared, 'case')} compared{edits}"


def _group_lines(changes: Sequence[CaseChange], edits: Sequence[Edit]) -> Iterator[str]:
    first = changes[0]
    badge = click.style(first.kind.upper(), fg=_COLOURS.get(first.kind, "yellow"), bold=True)
    stale = " (stale)" * (first.stale and first.kind != "stale")
    yield f"{badge} {count_of(len(changes), 'case')}{stale}"
    for index in first.edits:
        yield printable(f"  {edits[index].file}:{edits[index].line}")
        yield from _edit_lines(edits[index])
    for change in changes[:_MOST_CASES]:
        lines = [shorten(change.reason, 300)] if change.reason else []
        lines += [
            f"{one.before or 'new'} → {one.after}: " + shorten(f"{one.text.rstrip('.')}: {one.evidence}", 300)
            for one in change.assertions
        ]
        if change.before != change.after:
            lines += set_side_by_side(("before", "after"), change.before, change.after)
        yield printable(f"  case {change.case}: {change.prompt}")
        yield from (printable(f"    {line}") for line in lines)
    if rest := changes[_MOST_CASES:]:
        yield f"  and {count_of(len(rest), 'more case')}"


def _untested_lines(edit: Edit) -> Iterator[str]:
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
