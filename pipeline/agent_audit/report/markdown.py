"""A summary for a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agent_audit.exit_codes import VERDICTS_WORST_FIRST
from agent_audit.records.run import Run
from agent_audit.report.changes import describe_review
from agent_audit.report.commands import Commands, say
from agent_audit.report.items import ReportItem, list_items
from agent_audit.report.left_out import LeftOut
from agent_audit.report.markdown_text import (
    as_block,
    as_code,
    as_command,
    as_list,
    as_prose,
    fit_comment,
    fold,
)
from agent_audit.report.places import name_from_root
from agent_audit.report.status import claim_status, count_claims, count_statuses, run_status, spell_counts
from agent_audit.report.wording import describe_cost, describe_labels, describe_measures
from agent_audit.text.phrases import count_of, shorten

_MOST_ITEMS = 8
_MOST_LISTED = 40
_MOST_UNFOLDED = 5
_MOST_NOTES = 20


def render_markdown(runs: Sequence[Run], left_out: Sequence[LeftOut] = ()) -> str:
    worst_first = sorted(runs, key=lambda run: VERDICTS_WORST_FIRST.index(run.summary.verdict))
    return fit_comment(
        _run_blocks(runs[0]) if len(runs) == 1 and not left_out else _collection(worst_first, left_out)
    )


def show_items(items: Sequence[ReportItem]) -> Iterator[str]:
    """Each with its next step. Evidence is folded but for the worst, so that a phone's screen shows several."""
    looks = [item for item in items[:_MOST_ITEMS] if item.needs_look]
    if looks:
        yield "\n".join(f"{number}. {_outline(item)}" for number, item in enumerate(looks, 1))
    if rest := items[len(looks) :]:
        listed = as_list([_outline(item) for item in rest[:_MOST_LISTED]], _MOST_LISTED, len(rest))
        counts = spell_counts(count_statuses(item.status for item in rest))
        yield listed if len(rest) <= _MOST_UNFOLDED else fold(f"{len(rest):,} more: {counts}", listed)
    for number, item in enumerate(looks, 1):
        if item.details:
            yield fold(f"The evidence for {number}", as_block(item.details), unfolded=number == 1)


def _collection(runs: Sequence[Run], left_out: Sequence[LeftOut]) -> Iterator[str]:
    """The skills that need attention or were changed in full, then a line for each of the rest."""
    unreadable = [one for one in left_out if one.unreadable]
    counts = Counter([*["errored"] * len(unreadable), *(run_status(run.summary) for run in runs)])
    mock = " (mock)" * any("mock" in run.summary.labels for run in runs)
    yield f"## {count_of(counts.total(), 'skill')}: {', '.join(f'{n} {word}' for word, n in counts.items())}{mock}"
    for one in unreadable:
        yield f"### {as_code(name_from_root(one.main))} could not be read"
        yield as_block([one.reason])
    plain = []
    for run in runs:
        summary = run.summary
        if summary.exit_code or summary.changes or summary.rewritten or summary.fixed or _list_dropped(run):
            yield from _run_blocks(run)
        else:
            plain.append(f"- {as_code(summary.skill, 80)}: {as_prose(summary.headline)}{_labels(run)}")
    if plain:
        yield "### No new failures"
        yield from plain
    if others := [as_code(name_from_root(one.main)) for one in left_out if not one.unreadable]:
        yield fold(f"Not run: {count_of(len(others), 'more skill')}", as_list(others, _MOST_LISTED))


def _run_blocks(run: Run) -> Iterator[str]:
    summary, commands = run.summary, Commands.of(run, portable=True)
    yield f"### {as_code(summary.skill, 80)} {run_status(summary)}: {as_prose(summary.headline)}{_labels(run)}"
    if review := describe_review(summary):
        yield as_prose(review)
    if summary.stopped:
        yield f"> {as_prose(commands.complete(summary.stopped))}"
    yield from show_items(list_items(summary, commands))
    yield from (f"> {as_prose(sentence)}" for sentence in describe_labels(summary))
    if changes := [*summary.rewritten, *_list_dropped(run)]:
        yield "The tests changed in this run:"
        yield as_list([as_code(line, 400) for line in changes], _MOST_LISTED)
    if changes or summary.changes or summary.actions or summary.not_run:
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


def _outline(item: ReportItem) -> str:
    head = f"**{item.status.capitalize()}** {as_prose(shorten(item.title, 200).removesuffix('.'))}"
    steps = (
        f"{as_prose(one.text)}: {as_command(one.command)}" if one.command else as_prose(say(one))
        for one in item.steps
    )
    reason = item.gist and as_prose(item.gist.rstrip(".") + ".")
    return " ".join(
        filter(None, [head + (f" at {as_code(item.place)}" if item.place else "") + ".", reason, *steps])
    )


def _claims(run: Run) -> str:
    claims = sorted(run.summary.claims, key=lambda c: (c.holds is not False, c.file or "", c.line or 0))
    counts = spell_counts(count_claims(claims))
    lines = [
        f"**{claim_status(claim)}** {as_code(claim.current_words or claim.quote, 160)}"
        + (f" at {as_code(f'{claim.file}:{claim.line}')}" if claim.file and claim.line else "")
        for claim in claims
    ]
    return fold(f"Rules: {counts}", as_list(lines, _MOST_LISTED))
