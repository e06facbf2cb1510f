"""Find what `report` is asked to show: runs, the skills that have none, and collections or comparisons."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent_audit.audit.load import load_skill
from agent_audit.commands.collection.save import FILE_NAME, locate_runs
from agent_audit.errors import AuditError
from agent_audit.records.collection import Collection
from agent_audit.records.comparison import SavedComparison
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.report.commands import relocate
from agent_audit.report.left_out import LeftOut
from agent_audit.skill.discovery import find_skills
from agent_audit.skill.read import read_skill
from agent_audit.store.paths import COMPARISON_FILE, find_paths
from agent_audit.store.runs import list_runs, load_record
from agent_audit.store.saved_runs import find_run_folders, is_run_folder, load_one_run, load_run


@dataclass
class Subjects:
    """`parents` holds the collections and comparisons that were named, by folder. Their runs are in `runs`."""

    runs: dict[Path, Run] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    parents: dict[Path, Collection | SavedComparison] = field(default_factory=dict)
    targets: dict[Path, str] = field(default_factory=dict)

    def list_named_runs(self) -> list[Run]:
        """The runs of a comparison are all of one skill, so each is named after its target too."""
        named = []
        for folder, run in self.runs.items():
            name = run.summary.skill + (f" on {self.targets[folder]}" if folder in self.targets else "")
            named.append(run.model_copy(update={"summary": run.summary.model_copy(update={"skill": name})}))
        return named

    def add_run(self, folder: Path, run: Run) -> None:
        self.runs[folder.resolve()] = relocate(run, folder.resolve())


def find_subjects(paths: Sequence[Path], options: Options) -> Subjects:
    """There is always a run, or a skill that could not be read beside others that were named."""
    found = Subjects()
    for path in paths:
        if (path / FILE_NAME).is_file():
            _add_collection(found, path.resolve())
        elif comparison := _find_comparison(path, options):
            _add_comparison(found, comparison.resolve())
        elif is_run_folder(path):
            found.add_run(*load_one_run(path, options))
        else:
            mains = find_skills(path)
            for main in mains:
                _add_skill(found, main, options, alone=len(mains) == 1, only=len(mains) == len(paths) == 1)
    if not found.runs and not found.parents and not any(one.unreadable for one in found.left_out):
        raise AuditError(found.left_out[0].reason)
    return found


def _add_skill(found: Subjects, main: Path, options: Options, *, alone: bool, only: bool) -> None:
    """Among several, a skill whose files `run` would refuse is a fault, even if it has an older run to show."""
    if only:
        folder = find_run_folders(main, options)[0]
        found.add_run(folder, load_run(folder))
        return
    fault = None
    try:
        load_skill(main, Options())
    except AuditError as error:
        fault = LeftOut(main.absolute(), str(error), unreadable=True)
        found.left_out.append(fault)
    folders = []
    try:
        folders = find_run_folders(main, options, alone=alone)
        found.add_run(folders[0], load_run(folders[0]))
    except AuditError as error:
        if fault is None:
            found.left_out.append(LeftOut(main.absolute(), str(error), unreadable=bool(folders)))


def _add_collection(found: Subjects, folder: Path) -> None:
    collection = found.parents[folder] = load_record(folder / FILE_NAME, Collection)
    folders = locate_runs(collection, folder)
    for member in collection.members:
        if own := folders.get(member.path):
            found.add_run(own, load_run(own))
        else:
            reason = f"{member.path}: its run is not here. It {member.verdict}: {member.headline}."
            found.left_out.append(LeftOut(Path(member.path), reason, unreadable=member.verdict != "passed"))
    found.left_out += [
        LeftOut(Path(one.partition(":")[0]), one, unreadable=True) for one in collection.unreadable
    ]
    if collection.missing_shards:
        reason = (
            f"Missing shards: {', '.join(map(str, collection.missing_shards))}. Run them, and merge again."
        )
        found.left_out.append(LeftOut(folder / FILE_NAME, reason, unreadable=True))


def _add_comparison(found: Subjects, folder: Path) -> None:
    from agent_audit.commands.compare.save import load_comparison

    found.parents[folder], runs = load_comparison(folder)
    for target, run in runs.items():
        own = Path(run.summary.run_dir).resolve()
        found.add_run(own, run)
        found.targets[own] = target


def _find_comparison(path: Path, options: Options) -> Path | None:
    """The comparison that PATH is, or that is the latest run in it or of its skill."""
    places = [path, *list_runs(path)[:1]]
    with suppress(AuditError):
        places += list_runs(find_paths(read_skill(path), options).runs)[:1]
    return next((place for place in places if (place / COMPARISON_FILE).is_file()), None)
