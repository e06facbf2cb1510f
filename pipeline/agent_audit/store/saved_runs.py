"""Find the finished runs that a path stands for."""

import shlex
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


def is_run_folder(path: Path) -> bool:
    """True for one run's folder, finished or not, and for a folder of finished runs."""
    is_started = RUN_NAME.fullmatch(path.name) and (path / PLAN_FILE).is_file()
    return bool((path / RUN_FILE).is_file() or is_started or list_finished(path))


def load_one_run(path: Path, options: Options) -> tuple[Path, Run]:
    """The run in a run folder, or the latest run of the skill at `path`, with its folder."""
    if is_run_folder(path):
        folder = next(iter(list_finished(path.absolute())), path.absolute())
        return folder, load_run(folder)
    mains, folders = find_skills(path), []
    for main in mains:
        try:
            folders.append(find_run_folders(main, options, alone=len(mains) == 1)[0])
        except AuditError:
            if len(mains) == 1:
                raise
    if len(folders) != 1:
        raise AuditError(f"{path} holds {len(mains)} skills. Name one skill, or one run's folder.")
    return folders[0], load_run(folders[0])


def load_run(folder: Path) -> Run:
    if not (folder / RUN_FILE).exists():
        if (summary := peek_record(folder / SUMMARY_FILE, Summary)) and summary.targets:
            raise AuditError(
                f"{folder} compares several targets. Open its report.html, or name one target's run in "
                f"{folder.parent / 'targets'}."
            )
        if (folder / PLAN_FILE).is_file():
            raise AuditError(f"{folder}: this run did not finish. Give its command again with --resume.")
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
        f"{skill.path}: no finished run in {paths.run or paths.runs}. "
        f"Run `agent-audit run {shlex.quote(str(main))}` first, or give the --run-dir that it used."
    )
