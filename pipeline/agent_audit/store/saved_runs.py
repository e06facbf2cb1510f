"""Find the finished runs that a path stands for."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.skill.discovery import find_skills
from agent_audit.skill.read import read_skill
from agent_audit.store.paths import PLAN_FILE, RUN_FILE, RUN_NAME, SUMMARY_FILE, find_paths, name_folder
from agent_audit.store.runs import list_finished, load_record, peek_record


def load_runs(
    path: Path, options: Options, skipped: Callable[[AuditError], None] = lambda error: None
) -> list[tuple[Path, Run]]:
    """The run in a run folder, or the latest run of each skill under `path`, with its folder.

    A skill of a collection that has no readable run is passed to `skipped`. The result is never empty.
    """
    if (path / RUN_FILE).is_file() or (RUN_NAME.fullmatch(path.name) and (path / PLAN_FILE).is_file()):
        return [(path.absolute(), load_run(path))]
    if folders := list_finished(path.absolute()):
        return [(folders[0], load_run(folders[0]))]
    mains, found = find_skills(path), []
    for main in mains:
        try:
            folder = find_run_folders(main, options, alone=len(mains) == 1)[0]
            found.append((folder, load_run(folder)))
        except AuditError as error:
            if len(mains) == 1:
                raise
            skipped(error)
    if not found:
        raise AuditError(f"{path}: no skill here has a finished run. Run `agent-audit run {path}` first.")
    return found


def load_one_run(path: Path, options: Options) -> tuple[Path, Run]:
    found = load_runs(path, options)
    if len(found) > 1:
        raise AuditError(f"{path} holds {len(found)} skills. Name one skill, or one run's folder.")
    return found[0]


def load_run(folder: Path) -> Run:
    if not (folder / RUN_FILE).exists():
        if (summary := peek_record(folder / SUMMARY_FILE, Summary)) and summary.targets:
            raise AuditError(
                f"{folder} compares several targets. Open its report.html, or name one target's run in "
                f"{folder.parent / 'targets'}."
            )
        if (folder / PLAN_FILE).is_file():
            raise AuditError(f"{folder}: this run did not finish. Finish it with `agent-audit run --resume`.")
    return load_record(folder / RUN_FILE, Run)


def find_run_folders(main: Path, options: Options, *, alone: bool = True) -> list[Path]:
    """A skill's finished runs, newest first; at least one. Audited with others, it has its own --run-dir."""
    skill = read_skill(main)
    choices = [options] * (alone or options.run_dir is None)
    if options.run_dir is not None:
        own = Path(options.run_dir) / name_folder(skill.path, Path.cwd())
        choices.insert(0, replace(options, run_dir=own))
    for choice in choices:
        paths = find_paths(skill, choice)
        if folders := [folder for folder in list_finished(paths.runs) if paths.run in (None, folder)]:
            return folders
    raise AuditError(
        f"{skill.path}: no finished run in {paths.run or paths.runs}. Run `agent-audit run` first, "
        "or give the --run-dir that it used."
    )
