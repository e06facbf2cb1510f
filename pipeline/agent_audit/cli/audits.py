"""Audit every skill under the given paths, print the results worst first, and choose the exit code."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
import click

from agent_audit.api import audit_all, estimate_all, is_comparison, prepare
from agent_audit.audit.context import Services
from agent_audit.audit.estimate import Estimate
from agent_audit.audit.load import LoadedSkill
from agent_audit.cli.launch import launch, print_run
from agent_audit.cli.main import complain
from agent_audit.cli.progress import open_progress
from agent_audit.errors import AuditError
from agent_audit.exit_codes import (
    BAD_INPUT,
    CODES_WORST_FIRST,
    PASSED,
    exit_code_of,
    pick_worst,
)
from agent_audit.formats.source import Source
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.records.summary import Summary
from agent_audit.report.plain import near, printable
from agent_audit.report.wording import describe_dollars
from agent_audit.skill.discovery import find_skills
from agent_audit.store.paths import find_repository

_MOST_RUNS_IN_FULL = 5


@dataclass(frozen=True)
class Order:
    """The flags of `run` that say which skills to take and what to print, not how to audit."""

    paths: Sequence[Path]
    as_json: bool
    dry_run: bool
    changed_since: str | None
    shard: str | None


def carry_out(order: Order, options: Options) -> int:
    if any(is_comparison(path, options) for path in order.paths):
        return _compare(order, options)
    found = _find_all(order.paths)
    several = len(found) > 1
    if several and options.suite is not None and Path(options.suite).suffix == ".json":
        raise AuditError(f"--suite holds one skill's tests, but {len(found)} skills were found. Name one.")
    skills, errors = [], []
    for main in _pick(list(found), order, options):
        try:
            skills.append(prepare(main, options, apart=several, tests=found[main]))
        except AuditError as error:
            errors.append(error)
            complain(error)
    if order.dry_run and skills:
        launch(options, skills, lambda services: _foresee(order, services, skills), downloads=False)
        return BAD_INPUT if errors else PASSED
    outcomes = launch(options, skills, lambda services: audit_all(services, skills)) if skills else []
    runs = sorted((outcome for outcome in outcomes if isinstance(outcome, Run)), key=_severity)
    for outcome in outcomes:
        if isinstance(outcome, AuditError):
            errors.append(outcome)
            complain(outcome)
    for run in runs if order.as_json or len(runs) <= _MOST_RUNS_IN_FULL else ():
        print_run(run, as_json=order.as_json)
    if not runs and not errors:
        click.echo("No skill was picked, so there is nothing to audit.", err=True)
    if (several and runs) or order.shard:
        _sum_up(order, options, [run.summary for run in runs], errors)
    codes = [run.summary.exit_code for run in runs] + [exit_code_of(error) for error in errors]
    return pick_worst(codes)


def _find_all(paths: Sequence[Path]) -> dict[Path, Source | None]:
    """Each main file once, with the tests that a promptfoo config gives it."""
    found: dict[Path, tuple[Path, Source | None]] = {}
    for path in paths:
        for main, tests in _read_config(path) or [(main, None) for main in find_skills(path)]:
            if found.setdefault(main.resolve(), (main, tests))[1] != tests:
                raise AuditError(
                    f"{main} is given different tests by {path} and an earlier PATH. Run them apart."
                )
    return dict(found.values())


def _read_config(path: Path) -> Sequence[tuple[Path, Source | None]]:
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return []
    from agent_audit.formats.promptfoo.config import is_promptfoo_config, read_promptfoo

    return read_promptfoo(path) if is_promptfoo_config(path) else []


def _pick(mains: list[Path], order: Order, options: Options) -> list[Path]:
    if order.changed_since is None and order.shard is None:
        return mains
    from agent_audit.commands.collection.save import pick_changed, pick_shard

    if order.changed_since is not None:
        configs = [path for path in order.paths if path.is_file() and path not in mains]
        given = [Path(file) for file in (options.suite, options.rubric) if isinstance(file, str | Path)]
        mains = pick_changed(mains, order.changed_since, [*configs, *given])
    return mains if order.shard is None else pick_shard(mains, order.shard)


def _severity(run: Run) -> tuple[int, float, float]:
    summary = run.summary
    score = summary.rubric.mean if summary.rubric and summary.rubric.mean else 0.0
    return (
        CODES_WORST_FIRST.index(summary.exit_code),
        summary.cases.passed / max(summary.cases.total, 1),
        score,
    )


def _sum_up(
    order: Order, options: Options, summaries: Sequence[Summary], errors: Sequence[AuditError]
) -> None:
    from agent_audit.commands.collection.save import save_collection
    from agent_audit.report.collection import render_collection

    root = find_repository(order.paths[0].absolute()) or Path.cwd()
    folder = Path(options.run_dir or (root if os.access(root, os.W_OK) else Path.cwd()) / "runs")
    collection = save_collection(summaries, errors, root, folder, shard=order.shard)
    if not order.as_json:
        click.echo("\n" + render_collection(collection))


async def _foresee(order: Order, services: Services, skills: Sequence[LoadedSkill]) -> None:
    _print_estimate(order, services, estimate_all(services, skills))


def _print_estimate(order: Order, services: Services, estimate: Estimate) -> None:
    ceiling_usd = services.scheduler.budget.ceiling_usd
    if order.as_json:
        click.echo(
            json.dumps({"calls": estimate.calls, "cost_usd": estimate.cost_usd, "budget_usd": ceiling_usd})
        )
        return
    calls = ", ".join(f"{number:,} {purpose}" for purpose, number in estimate.calls.items())
    ceiling = "the task's own" if ceiling_usd is None else describe_dollars(ceiling_usd)
    click.echo(f"About {estimate.calls.total():,} calls ({calls}), not counting retries or the cache.")
    click.echo(f"Estimate: {describe_dollars(estimate.cost_usd)}. Ceiling: {ceiling}. Nothing was run.")


def _compare(order: Order, options: Options) -> int:
    from agent_audit.commands.compare.setup import open_comparison
    from agent_audit.records.comparison import Comparison
    from agent_audit.report.comparison import render_comparison

    if len(order.paths) > 1 or order.shard or order.changed_since:
        raise AuditError("Targets are compared on one skill or task at a time. Name one PATH.")

    async def hold() -> Summary | None:
        with open_progress() as progress:
            async with open_comparison(order.paths[0], options, progress, os.environ) as contest:
                if not order.dry_run:
                    return await contest.hold()
        _print_estimate(order, contest.services, contest.estimate())
        return None

    if (summary := anyio.run(hold)) is None:
        return PASSED
    if order.as_json:
        click.echo(summary.model_dump_json(ensure_ascii=True))
    elif not summary.targets:
        click.echo(printable("\n".join([summary.stopped or summary.headline, *summary.questions])))
    else:
        found = Comparison(
            targets=summary.targets,
            choice=summary.choice,
            reason=summary.choice_reason or "",
            conditions=summary.conditions or "",
        )
        click.echo(f"\n{render_comparison(found)}\n\n{printable(f'Saved in {near(Path(summary.run_dir))}')}")
    return summary.exit_code
