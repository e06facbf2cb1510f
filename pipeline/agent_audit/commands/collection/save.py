"""Pick the skills of a collection to audit, and save their results as one."""

import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_audit.commands.collection.past import attach_earlier, list_mismatches, trace_trend
from agent_audit.commands.collection.totals import count_totals, sort_worst_first
from agent_audit.errors import AuditError
from agent_audit.exit_codes import choose_code, exit_code_of, pick_worst, verdict_of
from agent_audit.files import write_atomically, writing
from agent_audit.formats.task_yaml import list_category_files
from agent_audit.records.collection import Collection, Member, Settings, Shards
from agent_audit.records.summary import Summary
from agent_audit.report.page.collection import render_collection_page
from agent_audit.skill import layout
from agent_audit.skill.git_changes import list_changes
from agent_audit.store.paths import REPORT_FILE
from agent_audit.store.runs import list_numbered, load_record, make_numbered, peek_record, run_number
from agent_audit.text.phrases import count_of

FILE_NAME = "collection.json"
BASELINE = Path(".agent-audit", "baseline.json")
_MOST_EARLIER = 60
_SHARED_LABELS = ("mock", "small-model", "ungraded")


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


def pick_changed(mains: Sequence[Path], ref: str, shared: Sequence[Path] = ()) -> list[Path]:
    """The skills whose content or tests differ from where this branch left `ref`. `shared` files test them all."""
    touched: dict[Path, set[Path]] = {}
    picked = []
    for main in mains:
        real = main.resolve()
        root = layout.find_repository(real)
        if root is None:
            raise AuditError(f"{main} is not in a git repository. Drop --changed-since.")
        if root not in touched:
            touched[root] = {place for path in list_changes(root, ref) for place in (path, *path.parents)}
        if not touched[root].isdisjoint([*_list_sources(real, root), *map(Path.resolve, shared)]):
            picked.append(main)
    return picked


def pick_shard(mains: Sequence[Path], shard: str) -> list[Path]:
    """Every Nth skill in order of path, so shards differ in size by one at most."""
    shards = _read_shard(shard)
    return sorted(mains, key=lambda main: main.absolute().parts)[shards.held[0] - 1 :: shards.count]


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
        None if shard is None else _read_shard(shard),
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
    unfinished = totals.incomplete or results.missing_shards
    code = pick_worst([results.code, choose_code(failed=totals.failed, incomplete=unfinished)])
    collection = Collection(
        number=run_number(own),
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
    write_atomically(own / FILE_NAME, collection.model_dump_json(indent=2) + "\n")
    write_atomically(own / REPORT_FILE, render_collection_page(collection))
    return collection


def _list_sources(main: Path, root: Path) -> list[Path]:
    """The files and folders on which the audit of `main` depends."""
    suites = root / ".agent-audit"
    if layout.is_main_file(main) or layout.pick_maiden_prompt(main.parent) == main:
        own = [main.parent, suites / main.parent.relative_to(root)]
    else:
        own = [main, main.parent / "evals" / "evals.json"]
        for _, tasks in list_category_files(main):
            # The narrowest file that exists is the one used. A missing one counts too, as it may have been deleted.
            own.append(tasks)
            if layout.is_file(tasks):
                break
    holder = main.parent.parent if layout.is_main_file(main) else main.parent
    if layout.is_file(holder.parent / ".claude-plugin" / "plugin.json"):
        own.append(holder.parent / "evals")
    return [*own, suites / main.relative_to(root)]


def _read_shard(shard: str) -> Shards:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", shard.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise AuditError(f"--shard is {shard!r}. Give I/N with I from 1 to N, such as 2/4.")
    return Shards(held=(int(found[1]),), count=int(found[2]))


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
        skill=summary.skill,
        verdict=summary.verdict,
        headline=summary.headline,
        cases=summary.cases,
        regressions=len(summary.regressions),
        rubric=summary.rubric,
        cost_usd=summary.cost_usd,
        calls=summary.calls,
        labels=summary.labels,
        run_dir=_relate(Path(summary.run_dir), root),
        report=str(Path(summary.run_dir, REPORT_FILE)),
    )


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
