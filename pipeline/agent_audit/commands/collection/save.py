"""Save the results of a collection's skills as one."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent_audit.commands.collection.past import attach_earlier, list_mismatches, trace_trend
from agent_audit.commands.collection.pick import read_shard
from agent_audit.commands.collection.totals import count_totals, sort_worst_first
from agent_audit.errors import AuditError
from agent_audit.exit_codes import BAD_INPUT, PASSED, choose_code, exit_code_of, pick_worst, verdict_of
from agent_audit.files import write_atomically, writing
from agent_audit.records.collection import Collection, Member, Settings, Shards, Totals
from agent_audit.records.summary import Summary
from agent_audit.report.collection import describe_worst
from agent_audit.report.page.collection import render_collection_page
from agent_audit.report.page.links import adopt_run
from agent_audit.skill import layout
from agent_audit.store.paths import REPORT_FILE, SUMMARY_FILE
from agent_audit.store.runs import list_numbered, load_record, make_numbered, peek_record, run_number
from agent_audit.text.phrases import count_of

FILE_NAME = "collection.json"
BASELINE = Path(".agent-audit", "baseline.json")
_MOST_EARLIER = 60
_SHARED_LABELS = ("mock", "small-model", "host", "ungraded")


@dataclass(frozen=True)
class Results:
    """What a collection is made from. Each member's `report` is still an absolute path.

    `code` is the exit code that the `unreadable` skills call for.
    """

    origins: tuple[str, ...]
    members: Sequence[Member]
    unreadable: Sequence[str]
    code: int
    settings: Settings | None
    shards: Shards | None = None
    missing_shards: tuple[int, ...] = ()


def save_collection(
    summaries: Sequence[Summary],
    errors: Sequence[AuditError],
    root: Path,
    folder: Path,
    *,
    shard: str | None = None,
) -> Collection:
    root = root.resolve()
    # Only a scored skill records the rubric, so prefer one. The other settings are the same for all.
    sample = max(summaries, key=lambda summary: summary.rubric is not None, default=None)
    messages = [str(error).replace(f"{root}{os.sep}", "") if root.name else str(error) for error in errors]
    results = Results(
        (secrets.token_hex(8),),
        [_describe(summary, root) for summary in summaries],
        messages,
        pick_worst(map(exit_code_of, errors)),
        None if sample is None else _read_settings(sample),
        None if shard is None else read_shard(shard),
    )
    return save_results(results, root, folder)


def save_results(results: Results, root: Path, folder: Path) -> Collection:
    """Write the next `collection-N` in `folder`."""
    history, baseline, notes = _recall(results, root, folder)
    sources = (
        {f"collection-{one.number}": one for one in history} if baseline is None else {"baseline": baseline}
    )
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        own = make_numbered(folder, "collection").resolve()
    write_atomically(own / ".gitignore", "*\n")
    members = [
        one.model_copy(update={"report": one.report and _relate(Path(one.report), own)})
        for one in sort_worst_first(attach_earlier(results.members, sources))
    ]
    totals = count_totals(members, len(results.unreadable))
    code = _choose_exit_code(totals, results.code, results.missing_shards)
    collection = Collection(
        number=run_number(own),
        saved_on=datetime.now(UTC).date(),
        origins=results.origins,
        verdict=verdict_of(code),
        exit_code=code,
        settings=results.settings,
        shards=results.shards,
        missing_shards=results.missing_shards,
        labels=tuple(label for label in _SHARED_LABELS if any(label in one.labels for one in members)),
        totals=totals,
        members=tuple(members),
        unreadable=tuple(sorted(map(_encodable, results.unreadable))),
        trend=trace_trend(members, history),
        notes=tuple(notes),
        folder=str(own),
    )
    return _write(collection, own)


def rebuild_collection(folder: Path) -> Collection:
    """Sum the members' runs up again as they are now. A member whose run is gone keeps its saved result."""
    saved = load_record(folder / FILE_NAME, Collection)
    folders, members = locate_runs(saved, folder), []
    for member in saved.members:
        own = folders.get(member.path)
        summary = peek_record(own / SUMMARY_FILE, Summary) if own else None
        members.append(member.model_copy(update=_read_result(summary)) if summary else member)
    totals = count_totals(members, len(saved.unreadable))
    code = _choose_exit_code(totals, BAD_INPUT if saved.unreadable else PASSED, saved.missing_shards)
    news = {
        "members": tuple(sort_worst_first(members)),
        "totals": totals,
        "exit_code": code,
        "verdict": verdict_of(code),
    }
    return _write(saved.model_copy(update={**news, "folder": str(folder)}), folder)


def locate_runs(collection: Collection, folder: Path) -> dict[str, Path]:
    """The run folder of each member that still has one, by the member's path."""
    found = {one.path: (folder / one.report).parent.resolve() for one in collection.members if one.report}
    return {path: own for path, own in found.items() if layout.is_file(own / SUMMARY_FILE)}


def _choose_exit_code(totals: Totals, code_for_unreadable: int, missing_shards: Sequence[int]) -> int:
    return pick_worst(
        [
            code_for_unreadable,
            choose_code(failed=totals.failed, incomplete=totals.incomplete or missing_shards),
        ]
    )


def _write(collection: Collection, folder: Path) -> Collection:
    write_atomically(folder / FILE_NAME, collection.model_dump_json(indent=2) + "\n")
    write_atomically(folder / REPORT_FILE, render_collection_page(collection))
    for own in locate_runs(collection, folder).values():
        adopt_run(own, folder)
    return collection


def _read_settings(summary: Summary) -> Settings:
    rubric = summary.rubric
    return Settings(
        model=summary.model,
        runner=summary.runner,
        judge=summary.judge,
        mode=summary.mode,
        rubric=rubric.rubric if rubric else None,
        judge_runs=rubric.judge_runs if rubric else None,
    )


def _describe(summary: Summary, root: Path) -> Member:
    return Member(
        path=_relate(Path(summary.path), root),
        run_dir=_relate(Path(summary.run_dir), root),
        report=str(Path(summary.run_dir, REPORT_FILE)),
        **_read_result(summary),
    )


def _read_result(summary: Summary) -> dict[str, Any]:
    shared = ("skill", "verdict", "headline", "cases", "rubric", "cost_usd", "calls", "labels")
    derived = {"regressions": len(summary.regressions), "finding": describe_worst(summary)}
    return {name: getattr(summary, name) for name in shared} | derived


def _relate(path: Path, start: Path) -> str:
    return _encodable(Path(os.path.relpath(path.resolve(), start)).as_posix())


def _encodable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


def _recall(
    results: Results, root: Path, folder: Path
) -> tuple[list[Collection], Collection | None, list[str]]:
    """The comparable earlier collections, newest first; the baseline, if comparable; and what was left out."""
    files = [one / FILE_NAME for one in list_numbered(folder, "collection")[:_MOST_EARLIER]]
    settings, origins = results.settings, set(results.origins)
    # A collection that shares an origin is a shard or a merge of this same run, so it is not an earlier one.
    earlier = [
        one for file in files if (one := peek_record(file, Collection)) and origins.isdisjoint(one.origins)
    ]
    history = [one for one in earlier if not list_mismatches(settings, one)]
    notes, baseline = [], None
    if others := len(earlier) - len(history):
        notes.append(
            f"Not comparable: {count_of(others, 'earlier collection')} with another model, judge or rubric."
        )
    if (root / BASELINE).exists():
        try:
            baseline = load_record(root / BASELINE, Collection)
        except AuditError:
            notes.append(f"{BASELINE.as_posix()} cannot be read. Copy a {FILE_NAME} over it.")
    if baseline is not None and (names := list_mismatches(settings, baseline)):
        notes.append(f"The baseline is not comparable: it had another {' and '.join(names)}.")
        baseline = None
    return history, baseline, notes
