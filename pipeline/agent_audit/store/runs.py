"""Run folders: numbering, the journal of trials, and finding earlier runs."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from agent_audit.errors import AuditError
from agent_audit.files import write_atomically, writing
from agent_audit.records.last_results import LastResults, RunSettings
from agent_audit.records.record import Record
from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.records.trial import Trial
from agent_audit.replay import CURRENT
from agent_audit.skill import layout
from agent_audit.store.migrations import migrate
from agent_audit.store.paths import (
    JOURNAL_FILE,
    LAST_RESULTS_FILE,
    PLAN_FILE,
    REPORT_FILE,
    RUN_FILE,
    RUN_NAME,
    SUMMARY_FILE,
    SkillPaths,
)

Saved = TypeVar("Saved", bound=Record)


def list_numbered(parent: Path, stem: str) -> list[Path]:
    """The folders `stem-N`, newest first."""
    entries = layout.list_folder(parent) if layout.is_folder(parent) else []
    found = (one for one in entries if re.fullmatch(rf"{stem}-[0-9]+", one.name))
    return sorted(found, key=run_number, reverse=True)


def list_runs(runs: Path) -> list[Path]:
    return list_numbered(runs, "run")


def list_finished(runs: Path) -> list[Path]:
    return [folder for folder in list_runs(runs) if (folder / RUN_FILE).is_file()]


def make_numbered(parent: Path, stem: str) -> Path:
    """Make the next folder `stem-N`. Other processes may be doing the same."""
    number = max(map(run_number, list_numbered(parent, stem)), default=0)
    while True:
        number += 1
        with suppress(FileExistsError):
            (path := parent / f"{stem}-{number}").mkdir()
            if replay := CURRENT.get():
                replay.note_folder(path)
            return path


def run_number(folder: Path) -> int:
    return int(folder.name.rpartition("-")[2])


def load_record(path: Path, kind: type[Saved]) -> Saved:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise AuditError(
            f"{path}: {error.strerror}. Name a finished run's folder, such as run/run-1."
        ) from error
    return decode_record(data, kind, path, "The file is damaged: run the audit again.")


def decode_record(data: bytes, kind: type[Saved], path: Path, remedy: str) -> Saved:
    try:
        raw = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise AuditError(f"{path}: {error}. {remedy}") from error
    return parse_record(raw, kind, path, remedy)


def parse_record(raw: object, kind: type[Saved], path: Path, remedy: str) -> Saved:
    try:
        return kind.model_validate(migrate(kind, raw))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            raise AuditError(f"{path} was saved by a newer agent-audit. Upgrade to read it.") from error
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise AuditError(f"{path}: {place}: {problem['msg']}. {remedy}") from error


def peek_record(path: Path, kind: type[Saved]) -> Saved | None:
    try:
        return load_record(path, kind)
    except AuditError:
        return None


def write_run(run: Run, folder: Path, last_results: LastResults | None, page: str, summary: Summary) -> None:
    """`summary` is the run's own, as other programs get it."""
    from agent_audit.store.evals_file import dump_array

    head = run.model_dump_json(exclude={"cases"})[:-1] + ',"cases":['
    write_atomically(folder / RUN_FILE, chain([head], dump_array(run.cases), ["]}\n"]))
    if last_results is not None and last_results.results:
        write_atomically(folder / LAST_RESULTS_FILE, last_results.model_dump_json())
    write_atomically(folder / REPORT_FILE, page)
    finish_run(folder, run.cases, summary)


def finish_run(folder: Path, results: Sequence[CaseResult], summary: Summary) -> None:
    """The summary goes last: a folder that has one is a finished run."""
    from agent_audit.store.evals_file import dump_evals

    write_atomically(folder / f"evals-{run_number(folder)}.json", dump_evals(results))
    write_atomically(folder / SUMMARY_FILE, summary.model_dump_json(indent=2) + "\n")


class RunFolder:
    """One run's folder. Each trial is appended to `trials.jsonl` as it ends.

    `follows` is the complete run that `--resume` found and left alone.
    """

    def __init__(self, path: Path, follows: Path | None = None) -> None:
        self.path = path
        self.follows = follows
        self.number = run_number(path)
        self.saved: dict[str, Trial] = {}
        self._journal = path / JOURNAL_FILE
        if self._journal.exists():
            self._recover()

    def append(self, trial_json: str) -> None:
        with writing(self._journal), self._journal.open("ab", buffering=0) as stream:
            rest = memoryview(trial_json.encode() + b"\n")
            while rest:
                rest = rest[stream.write(rest) :]

    def _recover(self) -> None:
        """Keep the trials that have a reply. A line cut short by a crash, and faults, are run again."""
        for line in self._journal.read_bytes().split(b"\n"):
            with suppress(ValueError):
                trial = Trial.model_validate(migrate(Trial, json.loads(line)))
                if trial.answer.fault is None or trial.answer.fault.kind == "truncated":
                    self.saved[trial.key] = trial
        write_atomically(self._journal, (trial.model_dump_json() + "\n" for trial in self.saved.values()))


@contextmanager
def open_run(paths: SkillPaths, plan: RunSettings, *, resume: bool) -> Iterator[RunFolder]:
    """Claim a run folder for as long as the block lasts: the next number, or the run to resume."""
    with writing(paths.runs):
        _make_runs_folder(paths.runs)
        newest = find_newest(paths) if resume else None
        follows = newest if newest is not None and is_complete(newest) else None
        resumed = newest is not None and follows is None and _can_resume(newest, plan)
        path = newest if newest is not None and resumed else _make_run_folder(paths)
    with hold_folder(path, plan, follows) as folder:
        yield folder


@contextmanager
def hold_folder(path: Path, plan: Record, follows: Path | None = None) -> Iterator[RunFolder]:
    """Keep other commands out of a folder for as long as the block lasts."""
    from filelock import FileLock, Timeout

    lock = FileLock(path / ".lock")
    with writing(path), suppress(Timeout):
        lock.acquire(blocking=False)
    if not lock.is_locked:
        raise AuditError(f"{path} is in use by another audit. Wait for it to end.")
    try:
        write_atomically(path / PLAN_FILE, plan.model_dump_json(indent=2) + "\n")
        yield RunFolder(path, follows)
    finally:
        lock.release()


def make_side_folder(runs: Path, stem: str) -> Path:
    """The next folder `stem-N` beside the runs. It is hidden from git, even where they are not."""
    with writing(runs):
        _make_runs_folder(runs)
        folder = make_numbered(runs, stem)
    write_atomically(folder / ".gitignore", "*\n")
    return folder


def _make_runs_folder(runs: Path) -> None:
    runs.mkdir(parents=True, exist_ok=True)
    # A folder that holds someone's other files is not ours to hide from git.
    ours = all(RUN_NAME.fullmatch(path.name) or path.name.startswith(".") for path in runs.iterdir())
    if ours and not (runs / ".gitignore").exists() and not (runs / ".git").exists():
        write_atomically(runs / ".gitignore", "*\n")


def _make_run_folder(paths: SkillPaths) -> Path:
    if paths.run is not None:
        if any((paths.run / name).exists() for name in (PLAN_FILE, f"evals-{run_number(paths.run)}.json")):
            remedy = "" if is_complete(paths.run) else ", or add --resume"
            raise AuditError(f"{paths.run} already holds a run. Name another --run-dir{remedy}.")
        paths.run.mkdir(exist_ok=True)
        return paths.run
    return make_numbered(paths.runs, "run")


def find_newest(paths: SkillPaths) -> Path | None:
    """The run that `--resume` would take up."""
    path = paths.run or next(iter(list_runs(paths.runs)), None)
    return path if path is not None and path.is_dir() else None


def is_complete(folder: Path) -> bool:
    """True when the run ended and left no work undone. Such a run is never opened again."""
    summary = peek_record(folder / SUMMARY_FILE, Summary)
    return summary is not None and "incomplete" not in summary.labels


def _can_resume(path: Path, plan: RunSettings) -> bool:
    if not (path / PLAN_FILE).exists():
        return not any(path.glob("*.json"))
    earlier = load_record(path / PLAN_FILE, RunSettings)
    if earlier == plan:
        return True
    differs = (
        "the skill has changed since" if earlier.skill_digest != plan.skill_digest else "its settings differ"
    )
    scope = "".join(f" --case {one}" for one in earlier.cases) + " --no-grade" * (not earlier.graded)
    raise AuditError(
        f"{path} cannot be resumed: {differs} (it ran {earlier.model}, {earlier.runner} runner, in "
        f"{earlier.mode} mode, {f'with{scope}' if scope else 'on every case'}). Restore them, or drop --resume "
        "to start a new run."
    )
