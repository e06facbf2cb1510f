"""What `--resume` carries over from an interrupted command."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agent_audit.audit.load import LoadedSkill
from agent_audit.models.scheduler import Meter
from agent_audit.records.options import Options
from agent_audit.records.trial import Usage
from agent_audit.skill.layout import is_folder, list_folder
from agent_audit.store.paths import SkillPaths
from agent_audit.store.runs import RunFolder, find_newest, is_complete, list_runs
from agent_audit.store.spending import read_spending, record_spending


def settle_resume(options: Options, skills: Sequence[LoadedSkill]) -> tuple[Options, float]:
    """The options to run with, and the dollars already spent. With nothing left to finish, it is a fresh audit."""
    if not options.resume:
        return options, 0.0
    newest = [find_newest(loaded.paths) for loaded in skills]
    if all(folder is not None and is_complete(folder) for folder in newest):
        return replace(options, resume=False), 0.0
    return options, sum(read_spent_usd(loaded.paths, options) for loaded in skills)


def read_spent_usd(paths: SkillPaths, options: Options) -> float:
    """What counts against a ceiling before the first call. It is nothing unless a run is resumed."""
    spent = map(read_spending, _list_resumed(paths, options) if options.resume else ())
    return sum(one.held_usd + one.paid_usd for one in spent)


def open_meter(folder: RunFolder) -> Meter:
    """It starts from what the run spent before, but for the saved trials, which count as they are taken up."""
    earlier = read_spending(folder.path)
    saved_usd = sum(trial.answer.usage.cost_usd or 0.0 for trial in folder.saved.values() if not trial.reused)
    return Meter(
        usage=Usage(cost_usd=max(round(earlier.paid_usd - saved_usd, 7), 0.0)),
        unbilled_usd=earlier.held_usd,
        record=partial(record_spending, folder.path),
    )


def _list_resumed(paths: SkillPaths, options: Options) -> Iterator[Path]:
    """A comparison's own folder holds no trials: each of its targets has runs of its own."""
    if (newest := find_newest(paths)) is None:
        return
    yield newest
    if options.targets is not None and is_folder(targets := paths.runs / "targets"):
        yield from (run for target in list_folder(targets) for run in list_runs(target)[:1])
