"""Audit every skill under the given paths, print the results worst first, and choose the exit code."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from agent_audit.audit import audit_all, prepare
from agent_audit.cli.launch import launch, print_run
from agent_audit.cli.main import complain, exit_code_of
from agent_audit.errors import AuditError
from agent_audit.formats.discovery import find_skills
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.stages.summary.verdict import BAD_INPUT, FAILED, INCOMPLETE, PASSED
from agent_audit.workflows.subject import Subject

_WORST_FIRST = (FAILED, BAD_INPUT, INCOMPLETE, PASSED)


def audit_paths(paths: Sequence[Path], options: Options, *, as_json: bool) -> int:
    subjects, errors = _prepare_all(paths, options)
    for error in errors:
        complain(error)
    outcomes = launch(options, subjects, lambda engine: audit_all(engine, subjects)) if subjects else []
    runs = sorted((outcome for outcome in outcomes if isinstance(outcome, Run)), key=_severity)
    for outcome in outcomes:
        if isinstance(outcome, AuditError):
            errors.append(outcome)
            complain(outcome)
    for run in runs:
        if not as_json:
            click.echo()
        print_run(run, as_json=as_json)
    if not as_json and len(runs) + len(errors) > 1:
        counts = Counter([*(run.summary.verdict for run in runs), *["unreadable"] * len(errors)])
        click.echo("\nIn all: " + ", ".join(f"{number} {verdict}" for verdict, number in counts.items()))
    codes = [run.summary.exit_code for run in runs] + [exit_code_of(error) for error in errors]
    return min(codes, key=_WORST_FIRST.index)


def _prepare_all(paths: Sequence[Path], options: Options) -> tuple[list[Subject], list[AuditError]]:
    mains = list({main.resolve(): main for path in paths for main in find_skills(path)}.values())
    if len(mains) > 1 and options.suite is not None:
        raise AuditError(f"--suite holds one skill's tests, but {len(mains)} skills were found. Name one.")
    subjects, errors = [], []
    for main in mains:
        try:
            subjects.append(prepare(main, options, apart=len(mains) > 1))
        except AuditError as error:
            errors.append(error)
    return subjects, errors


def _severity(run: Run) -> tuple[int, float]:
    cases = run.summary.cases
    return _WORST_FIRST.index(run.summary.exit_code), cases.passed / max(cases.total, 1)
