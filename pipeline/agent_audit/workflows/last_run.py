"""Find a saved run, and take up its settings."""

from dataclasses import replace
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.home import Home
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.store import list_runs, load_record
from agent_audit.targets.endpoint import is_loopback
from agent_audit.targets.openai_chat import OPENAI_URL


def find_last_run(home: Home) -> Path | None:
    return next((folder for folder in list_runs(home.runs) if (folder / "run.json").exists()), None)


def as_last_run(options: Options, home: Home) -> Options:
    folder = find_last_run(home)
    return options if folder is None else as_in(options, load_record(folder / "run.json", Run))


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
        runner=options.runner or ("agent" if run.target.runner == "agent" else "chat"),
        writer=options.writer or run.summary.writer,
        judge=options.judge or run.summary.judge,
    )
