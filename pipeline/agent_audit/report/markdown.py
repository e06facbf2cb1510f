"""A summary for a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agent_audit.exit_codes import VERDICTS_WORST_FIRST
from agent_audit.records.edit import EditResult
from agent_audit.records.run import Run
from agent_audit.report.commands import Commands
from agent_audit.report.edits import count_outcomes, describe_edits, name_change, sort_edits
from agent_audit.report.items import Item, list_edit_items, list_other_items
from agent_audit.report.left_out import LeftOut
from agent_audit.report.markdown_text import as_block, as_code, as_list, as_prose, fit_comment, fold
from agent_audit.report.places import name_from_root
from agent_audit.report.status import claim_status, count_claims, run_status, spell_counts
from agent_audit.report.wording import describe_cost, describe_labels, describe_measures
from agent_audit.text.phrases import count_of

_MOST_ITEMS = 8
_MOST_LISTED = 40
_MOST_UNFOLDED = 5
_MOST_NOTES = 20


def render_markdown(runs: Sequence[Run], left_out: Sequence[LeftOut] = ()) -> str:
    worst_first = sorted(runs, key=lambda run: VERDICTS_WORST_FIRST.index(run.summary.verdict))
    return fit_comment(
        _run_blocks(runs[0]) if len(runs) == 1 and not left_out else _collection(worst_first, left_out)
    )


def show_items(items: Sequence[Item]) -> Iterator[str]:
    """The first few whole, and a line for each of the rest."""
    for item in items[:_MOST_ITEMS]:
        yield _head(item)
        if item.details:
            yield as_block(item.details)
        if item.advice:
            yield as_prose(item.advice)
    if rest := items[_MOST_ITEMS:]:
        lines = [f"{_head(item)}. {as_prose(item.advice or '')}" for item in rest]
        yield fold(count_of(len(rest), "more finding"), as_list(lines, _MOST_LISTED))


def show_quiet_edits(edits: Sequence[EditResult]) -> Iterator[str]:
    quiet = [edit for edit in sort_edits(edits) if not edit.blocking]
    lines = [
        f"{edit.outcome}: {as_code(f'{edit.file}:{edit.line}')} {as_prose(name_change(edit))} "
        + as_code(edit.now or edit.was or edit.file, 120)
        for edit in quiet
    ]
    if lines:
        listed = as_list(lines, _MOST_LISTED)
        yield (
            listed if len(lines) <= _MOST_UNFOLDED else fold(f"Other edits: {count_outcomes(quiet)}", listed)
        )


def _collection(runs: Sequence[Run], left_out: Sequence[LeftOut]) -> Iterator[str]:
    """The skills that need attention or were changed in full, then a line for each of the rest."""
    unreadable = [one for one in left_out if one.unreadable]
    counts = Counter([*["unreadable"] * len(unreadable), *(run_status(run.summary) for run in runs)])
    mock = " (mock)" * any("mock" in run.summary.labels for run in runs)
    yield f"## {count_of(counts.total(), 'skill')}: {', '.join(f'{n} {word}' for word, n in counts.items())}{mock}"
    for one in unreadable:
        yield f"### {as_code(name_from_root(one.main))} could not be read"
        yield as_block([one.reason])
    plain = []
    for run in runs:
        summary = run.summary
        if summary.exit_code or summary.edits or summary.changes or _list_dropped(run):
            yield from _run_blocks(run)
        else:
            plain.append(f"- {as_code(summary.skill, 80)}: {as_prose(summary.headline)}{_labels(run)}")
    if plain:
        yield "### No new failures"
        yield from plain
    if others := [as_code(name_from_root(one.main)) for one in left_out if not one.unreadable]:
        yield fold(f"Not audited: {count_of(len(others), 'more skill')}", as_list(others, _MOST_LISTED))


def _run_blocks(run: Run) -> Iterator[str]:
    summary, commands = run.summary, Commands.of(run, portable=True)
    yield f"### {as_code(summary.skill, 80)} {run_status(summary)}: {as_prose(summary.headline)}{_labels(run)}"
    for sentence in filter(None, [summary.stopped, *describe_labels(summary)]):
        yield f"> {as_prose(commands.complete(sentence))}"
    yield from (as_prose(commands.complete(sentence)) for sentence in describe_edits(summary))
    yield from show_items(list_edit_items(summary.edits, commands, summary.actions))
    yield from show_quiet_edits(summary.edits)
    yield from show_items(list_other_items(summary, commands))
    if changes := [*summary.changes, *_list_dropped(run)]:
        yield "The tests changed in this run:"
        yield as_list([as_code(line, 400) for line in changes], _MOST_LISTED)
    if changes or summary.edits:
        yield "About this run:"
    facts = [
        *describe_measures(summary),
        *summary.questions,
        *summary.notes[:_MOST_NOTES],
        describe_cost(run),
    ]
    yield as_list([as_prose(commands.complete(fact)) for fact in facts], len(facts))
    if summary.claims:
        yield _claims(run)


def _list_dropped(run: Run) -> list[str]:
    """A dropped assertion counts as flaky, so a run with none of those need not be searched."""
    return [
        f"Dropped from case {result.case.id}, as {one.dropped}: {one.assertion.text}"
        for result in (run.cases if run.summary.assertions.flaky else ())
        for one in result.assertions
        if one.dropped
    ]


def _labels(run: Run) -> str:
    labels = [label for label in run.summary.labels if label != run.summary.verdict]
    return f" ({as_prose(', '.join(labels))})" if labels else ""


def _head(item: Item) -> str:
    return f"**{item.word}** {as_code(item.title)}" + (f" at {as_code(item.place)}" if item.place else "")


def _claims(run: Run) -> str:
    claims = sorted(run.summary.claims, key=lambda c: (c.holds is not False, c.file or "", c.line or 0))
    counts = spell_counts(count_claims(claims))
    lines = [
        f"**{claim_status(claim)}** {as_code(claim.current_words or claim.quote, 160)}"
        + (f" at {as_code(f'{claim.file}:{claim.line}')}" if claim.file and claim.line else "")
        for claim in claims
    ]
    return fold(f"Claims: {counts}", as_list(lines, _MOST_LISTED))
