"""What `fix` or `trim` found, as terminal text and as a page."""

from collections.abc import Iterator
from pathlib import Path

import click

from agent_audit.records.patch import Item, PatchResult
from agent_audit.records.status import Status
from agent_audit.report.case import list_case_lines
from agent_audit.report.page.rendering import render_page
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.wording import describe_dollars
from agent_audit.store.paths import REPORT_FILE
from agent_audit.text.phrases import count_of, shorten

_CAUSES = {
    "missing": "No rule says it.",
    "buried": "The rule is buried.",
    "vague": "The rule is vague.",
    "contradicted": "The rule is contradicted.",
    "unopened": "The rule is in a file that was never opened.",
}
_LABELS = {
    "mock": "Mock: the output was scripted, and says nothing about how a real model follows this skill.",
    "host": "Host: your agent's subagents answered, with no sandbox. The model and the cost are unknown.",
    "small-model": "Small model: a larger one may not need this patch, or may need another.",
}


def render_patch_result(result: PatchResult) -> str:
    title = f"{shorten(result.skill, 80)}: {result.headline}" + " [mock]" * ("mock" in result.labels)
    badge = click.style(_name_status(result).upper(), fg="green" if result.patch else "yellow", bold=True)
    steps = (
        [f"Apply it with: {result.commands[0]}", f"Or with git:   {result.commands[1]}"]
        if result.commands
        else []
    )
    blocks = [
        *(list(_item_lines(result, item)) for item in result.items),
        ["  " + line for line in result.diff.split("\n") if result.diff],
        _case_lines(result),
        _list_notes(result),
        [*steps, f"{_describe_cost(result)}. See {near(Path(result.run_dir, REPORT_FILE))}"],
    ]
    return join_blocks([f"{badge} {printable(title)}"], *([*map(printable, block)] for block in blocks))


def render_patch_page(result: PatchResult) -> str:
    return render_page(
        "patch.html",
        result=result,
        word=_name_status(result),
        name_outcome=_name_outcome,
        case=_case_lines(result),
        explain=_explain,
        notes=_list_notes(result),
        cost=_describe_cost(result),
    )


def _name_status(result: PatchResult) -> str:
    if result.patch:
        return "Applied" if result.applied else "Patch"
    return "Incomplete" if "incomplete" in result.labels else "No patch"


def _name_outcome(result: PatchResult, item: Item) -> Status:
    if item.outcome in ("left", "incomplete"):
        return "not run" if item.outcome == "left" else "errored"
    if result.kind == "trim":
        return "redundant" if item.outcome == "proved" else "undecided"
    if item.outcome == "proved":
        return "fixed"
    return "undecided" if item.seen and not item.seen.passes else "failed"


def _case_lines(result: PatchResult) -> list[str]:
    if result.case is None:
        return []
    lead = f"Case {result.case.id} is now in the suite" if result.applied else "--apply also keeps this case"
    return [f"{lead}, so that the fault cannot come back unseen:", *list_case_lines(result.case)]


def _explain(item: Item) -> str:
    return shorten(f"{_CAUSES.get(item.cause or '', '')} {item.why}", 600)


def _item_lines(result: PatchResult, item: Item) -> Iterator[str]:
    place = f"  {item.file}:{item.line}" if item.file and item.line else ""
    yield f"{_name_outcome(result, item).upper()} {shorten(item.title, 200)}{place}"
    if item.problem:
        yield f"  problem: {shorten(item.problem, 300)}"
    if item.assertion and result.case is None:
        yield f"  test: {shorten(item.assertion, 500)}"
    if item.rule:
        yield f"  says: {shorten(item.rule, 200)}"
    if why := _explain(item):
        yield f"  why: {why}"
    if other := item.contradicted_by:
        yield f"  against it, {other.file}:{other.line}: {shorten(other.words, 200)}"
    for attempt in item.tried:
        yield f"  tried: {shorten(attempt.idea, 160).rstrip('.')} ({shorten(attempt.fate, 400)})"
    for sample in () if item.tried else item.samples:
        if sample.after is None:
            seen = "seen" if sample.before.passed is False else "not seen"
            yield f"  asked: {shorten(sample.message, 200)} ({seen})"
    yield f"  {shorten(item.reason, 1000)}"


def _list_notes(result: PatchResult) -> list[str]:
    return [*result.notes, *(_LABELS[label] for label in result.labels if label in _LABELS)]


def _describe_cost(result: PatchResult) -> str:
    calls = count_of(sum(result.calls.values()), "call")
    return f"{result.model}, {result.runner} runner: {calls}, {describe_dollars(result.cost_usd)}"
