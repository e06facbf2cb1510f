"""The runs that led up to this one."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from agent_audit.records.record import Record
from agent_audit.records.run import Run
from agent_audit.records.status import STATUSES_WORST_FIRST
from agent_audit.records.summary import Summary
from agent_audit.report.status import OUTCOME_STATUSES
from agent_audit.store.paths import RUN_FILE, RUN_NAME, SUMMARY_FILE
from agent_audit.store.runs import list_finished, list_runs, peek_record, run_number

_MOST_RUNS = 12
# The date is among the first keys of a run.json, which may be very large.
_HEAD_BYTES = 200


class _Start(Record):
    started_at: datetime


@dataclass(frozen=True)
class PastRun:
    folder: Path
    started_at: datetime | None
    summary: Summary


@dataclass(frozen=True)
class Trend:
    """`runs` is keyed by run number, oldest first. Runs of another model or runner are only counted."""

    runs: dict[int, PastRun]
    not_comparable: int

    @property
    def series(self) -> list[tuple[int, list[tuple[str, int]]]]:
        return [(number, split_cases(run.summary)) for number, run in self.runs.items()]

    @property
    def verdicts(self) -> list[tuple[str, bool]]:
        """The verdicts that occur, for a legend without numbers."""
        return list({word: True for _, parts in self.series for word, count in parts if count}.items())


def split_cases(summary: Summary) -> list[tuple[str, int]]:
    """With all else that keeps a run from passing, so that only a whole pass is drawn all green."""
    counts = Counter(
        {OUTCOME_STATUSES[name]: count for name, count in summary.cases if name in OUTCOME_STATUSES}
    )
    counts["accepted"] = summary.accepted_cases
    counts["failed"] -= counts["accepted"]
    counts.update(change.status for change in summary.changes if change.blocking and not change.cases)
    counts["not run"] += sum(one.cases for one in summary.not_run)
    return [(word, counts[word]) for word in reversed(STATUSES_WORST_FIRST)]


def list_later_runs(folder: Path) -> list[Path]:
    """The finished runs whose trend may show this one."""
    if not RUN_NAME.fullmatch(folder.name):
        return []
    later = [sibling for sibling in list_finished(folder.parent) if run_number(sibling) > run_number(folder)]
    return later[1 - _MOST_RUNS :]


def read_trend(run: Run, folder: Path) -> Trend:
    summary, runs, others = run.summary, {}, 0
    earlier = [sibling for sibling in list_runs(folder.parent) if run_number(sibling) < run.number]
    for sibling in reversed(earlier[: _MOST_RUNS - 1]):
        outline = peek_record(sibling / SUMMARY_FILE, Summary)
        if outline is None or outline.skill != summary.skill:
            continue
        if (outline.model, outline.runner) == (summary.model, summary.runner):
            runs[run_number(sibling)] = PastRun(sibling, _read_start(sibling), outline)
        else:
            others += 1
    return Trend(runs | {run.number: PastRun(folder, run.started_at, summary)}, others)


def _read_start(folder: Path) -> datetime | None:
    try:
        with (folder / RUN_FILE).open("rb") as stream:
            return _Start.model_validate(from_json(stream.read(_HEAD_BYTES), allow_partial=True)).started_at
    except (OSError, ValueError, ValidationError):
        return None
