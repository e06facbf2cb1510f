"""Find a saved run, and take up its settings."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from agent_audit.audit.load import LoadedSkill, load_skill
from agent_audit.errors import AuditError
from agent_audit.models.endpoint import is_loopback
from agent_audit.models.openai import OPENAI_URL
from agent_audit.records.options import Options, Runner
from agent_audit.records.run import Run
from agent_audit.store.paths import RUN_FILE, SkillPaths
from agent_audit.store.runs import list_finished
from agent_audit.store.saved_runs import load_one_run, load_run


def as_last_run(options: Options, paths: SkillPaths) -> Options:
    finished = list_finished(paths.runs)
    return as_in(options, load_run(finished[0])) if finished else options


def as_in(options: Options, run: Run) -> Options:
    """Fill in the models that were not named. A saved run may be a stranger's, so its remote address is not used."""
    if options.model not in (None, run.target.model):
        return options
    endpoint = run.target.endpoint
    if options.base_url is None and endpoint is not None and endpoint != OPENAI_URL:
        if is_loopback(endpoint):
            options = replace(options, base_url=endpoint)
        elif options.model is None:
            raise AuditError(
                f"{run.summary.run_dir} used {run.target.model} at {endpoint}. To call it again, say so "
                "with --base-url."
            )
    if options.model is not None:
        return options
    return replace(
        options,
        model=run.target.model,
        runner=options.runner
        or next((name for name in get_args(Runner) if name == run.target.runner), "chat"),
        writer=options.writer or run.summary.writer,
        judge=options.judge or run.summary.judge,
    )


def reopen(path: Path, options: Options, *, own_suite: bool = False) -> tuple[Path, Run, LoadedSkill]:
    """A saved run's folder and record, and its skill as it is today.

    A run that used another suite is tied to it again, unless `own_suite` asks for the skill's own.
    """
    folder, run = load_one_run(path, options)
    main = Path(run.summary.path)
    if not (path / RUN_FILE).exists() and path.absolute() != folder.parent:
        main = path
    elif folder.parent.name == "run" and (folder.parent.parent / run.skill.main).exists():
        # The skill may have been moved or copied since, with its runs.
        main = folder.parent.parent
    moved = main.resolve() not in (Path(run.summary.path), Path(run.summary.path).parent)
    options = replace(options, run_dir=folder.parent, rubric=options.rubric or run.summary.rubric is not None)
    loaded = load_skill(main, options)
    if not (own_suite or moved or options.suite) and Path(run.suite_path) != loaded.paths.suite:
        loaded = load_skill(main, replace(options, suite=run.suite_path))
    return folder, run, loaded
