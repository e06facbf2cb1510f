"""The case counts of the runs that led up to this one."""

from dataclasses import dataclass
from pathlib import Path

from agent_audit.records.record import Record
from agent_audit.records.run import Run
from agent_audit.records.summary import CaseCounts
from agent_audit.store.paths import SUMMARY_FILE
from agent_audit.store.runs import list_runs, peek_record, run_number

_MOST_RUNS = 12


class _Outline(Record):
    """The part of a `summary.json` that a trend needs."""

    skill: str
    model: str
    runner: str
    cases: CaseCounts


@dataclass(frozen=True)
class Trend:
    """`counts` is keyed by run number, oldest first. Runs of another model or runner are only counted."""

    counts: dict[int, CaseCounts]
    not_comparable: int

    @property
    def series(self) -> list[tuple[int, list[tuple[str, int]]]]:
        return [(number, split_counts(counts)) for number, counts in self.counts.items()]

    @property
    def verdicts(self) -> list[tuple[str, bool]]:
        """The verdicts that occur, for a legend without numbers."""
        return list({word: True for _, parts in self.series for word, count in parts if count}.items())


def split_counts(counts: CaseCounts) -> list[tuple[str, int]]:
    return [(verdict, count) for verdict, count in counts if verdict != "total"]


def read_trend(run: Run, folder: Path) -> Trend:
    summary, counts, others = run.summary, {}, 0
    earlier = [sibling for sibling in list_runs(folder.parent) if run_number(sibling) < run.number]
    for sibling in reversed(earlier[: _MOST_RUNS - 1]):
        outline = peek_record(sibling / SUMMARY_FILE, _Outline)
        if outline is None or outline.skill != summary.skill:
            continue
        if (outline.model, outline.runner) == (summary.model, summary.runner):
            counts[run_number(sibling)] = outline.cases
        else:
            others += 1
    return Trend(counts | {run.number: summary.cases}, others)
