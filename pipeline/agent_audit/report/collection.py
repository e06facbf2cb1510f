"""A collection as terminal text: a table, worst first, and the sentences that its page shares."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from agent_audit.records.collection import Collection, Member
from agent_audit.records.summary import Summary
from agent_audit.report.changes import explain_change
from agent_audit.report.commands import spell_path
from agent_audit.report.plain import join_blocks, near, printable
from agent_audit.report.status import run_status
from agent_audit.report.wording import describe_dollars
from agent_audit.text.phrases import count_of, shorten

_MOST_ROWS = 20
_PATH_WIDTH = 60
_LABELS = {
    "mock": "Mock: the output and the scores were scripted, and say nothing about a real model.",
    "small-model": "Small model: a low score may be the model's limit rather than the agent's fault.",
    "host": "Host: your agent's subagents answered, with no sandbox. The model and the cost are unknown.",
    "ungraded": "The replies were only collected, and none was graded.",
}


def render_collection(collection: Collection) -> str:
    shown, rest = collection.members[:_MOST_ROWS], collection.members[_MOST_ROWS:]
    rows = [("Result", "Cases", "Score", "Agent", "Weakest", "Change"), *map(_row, shown)]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    table = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
    if rest:
        counts = ", ".join(f"{n} {word}" for word, n in Counter(map(run_status, rest)).items())
        table.append(f"and {len(rest)} more in the report: {counts}")
    saved = f" Saved in {near(Path(collection.folder))}" if collection.folder else ""
    closing = [
        f"In all: {describe_totals(collection)}" + " [mock]" * ("mock" in collection.labels),
        *describe_scores(collection),
        *describe_changes(collection),
        *describe_limits(collection),
        *_next_lines(collection),
        f"{describe_cost(collection)}.{saved}",
    ]
    unreadable = [
        f"Errored, as it could not be read: {shorten(message, 300)}" for message in collection.unreadable
    ]
    return printable(join_blocks(table, unreadable, closing))


def _next_lines(collection: Collection) -> Iterator[str]:
    worst = collection.members[0] if collection.members else None
    if worst and worst.verdict != "passed" and worst.report and collection.folder:
        folder = Path(collection.folder, worst.report).parent.resolve()
        yield from [f"The worst: {shorten(worst.finding, 240)}"] if worst.finding else []
        yield f"Next: read the worst with `agent-audit report {spell_path(folder)} --format terminal`."


def describe_totals(collection: Collection) -> str:
    counts = Counter([*map(run_status, collection.members), *["errored"] * len(collection.unreadable)])
    return ", ".join(f"{number:,} {word}" for word, number in counts.items()) or "nothing to audit"


def describe_scores(collection: Collection) -> Iterator[str]:
    totals = collection.totals
    if totals.mean is not None:
        means = ", ".join(f"{name} {mean:.1f}" for name, mean in totals.criteria.items())
        yield f"Rubric: {totals.mean:.2f} of 5 over {count_of(totals.scored, 'agent')}. {means}."
    if errored := sum(member.rubric.errored for member in collection.members if member.rubric):
        yield f"Left out of the means: {count_of(errored, 'trial')} that could not be scored."
    if totals.cases.errored:
        yield f"{totals.cases.errored:,} of {count_of(totals.cases.total, 'case')} errored, and gave no verdict."


def describe_changes(collection: Collection) -> Iterator[str]:
    sources = [member.earlier.source for member in collection.members if member.earlier]
    if sources:
        changes = Counter(member.change for member in collection.members)
        against = "the baseline" if set(sources) == {"baseline"} else "their last results"
        yield (
            f"{count_of(len(sources), 'agent')} compared with {against}: "
            f"{changes['newly failing']} failed that passed before, {changes['fixed']} fixed."
        )
    means = [point.totals.mean for point in collection.trend if point.totals.mean is not None]
    if means and collection.totals.mean is not None:
        yield "Trend of the mean: " + ", ".join(f"{mean:.2f}" for mean in [*means, collection.totals.mean])


def describe_limits(collection: Collection) -> Iterator[str]:
    if shards := collection.shards:
        missing = ", ".join(f"{number}/{shards.count}" for number in collection.missing_shards)
        yield (
            f"Missing shards: {shorten(missing, 200)}. Their agents are not counted. Run them, and merge again."
            if missing
            else f"This is shard {shards.held[0]}/{shards.count}. Put every shard's runs under one folder, "
            "and join them there with `agent-audit merge .`."
        )
    yield from (_LABELS[label] for label in collection.labels if label in _LABELS)
    yield from collection.notes


def describe_cost(collection: Collection) -> str:
    totals, settings = collection.totals, collection.settings
    models = f"{settings.model}, judged by {settings.judge}: " if settings else ""
    return f"{models}{count_of(sum(totals.calls.values()), 'call')}, {describe_dollars(totals.cost_usd)}"


def describe_change(member: Member) -> str:
    gain = f"{member.gain:+.2f}" if member.gain is not None and round(member.gain, 2) else None
    return " ".join(filter(None, [gain, _name_change(member)]))


def _name_change(member: Member) -> str | None:
    if member.change == "fixed":
        return "fixed"
    return "passed before" if member.change or member.regressions else None


def describe_worst(summary: Summary) -> str | None:
    """Why a skill did not pass, in a line."""
    if change := next((change for change in summary.changes if change.blocking), None):
        place = f" ({change.place})" if change.place else ""
        return shorten(f"{change.title.rstrip('.')}{place}. {explain_change(change)}", 300)
    if not summary.exit_code or not summary.actions:
        return summary.stopped and shorten(summary.stopped, 300)
    lines = summary.actions[0].evidence or [summary.actions[0].reason]
    # After a rubric's mean, which has a column of its own, comes the judge's reason for the lowest score.
    reasons = [line for line in lines if summary.rubric and line.startswith(tuple(summary.rubric.criteria))]
    return shorten(next(iter([*reasons, *lines]), ""), 300)


def _row(member: Member) -> tuple[str, ...]:
    criteria = member.rubric.criteria if member.rubric else {}
    lowest = min(criteria, key=criteria.__getitem__, default=None)
    is_weak = lowest is not None and criteria[lowest] < max(criteria.values())
    path = " ".join(member.path.split())
    cells = (
        run_status(member),
        f"{member.cases.passed}/{member.cases.total}",
        "" if member.mean is None else f"{member.mean:.2f}",
        path if len(path) <= _PATH_WIDTH else "…" + path[1 - _PATH_WIDTH :],
        f"{shorten(lowest, 24)} {criteria[lowest]:.1f}" if lowest and is_weak else "",
        describe_change(member),
    )
    return tuple(map(printable, cells))
