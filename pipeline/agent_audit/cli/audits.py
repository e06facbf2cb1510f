"""Audit every skill under the given paths, print the results worst first, and choose the exit code."""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
import click

from agent_audit.audit.call_cap import choose_call_cap, describe_call_cap
from agent_audit.audit.estimate import Estimate, estimate_audits
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.needs import WHO_GIVES, weigh_needs
from agent_audit.audit.rounds import foresee_rounds, name_role
from agent_audit.audit.services import Services
from agent_audit.cli.launch import launch, print_run
from agent_audit.cli.main import complain
from agent_audit.cli.progress import open_progress
from agent_audit.cli.waiting import describe_rounds
from agent_audit.commands.run import Selection, audit_all, is_comparison, load_skills
from agent_audit.errors import AuditError
from agent_audit.exit_codes import BAD_INPUT, CODES_WORST_FIRST, PASSED, exit_code_of, pick_worst
from agent_audit.models.scheduler import Meter
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.records.suite import Need
from agent_audit.records.summary import Summary
from agent_audit.report.plain import printable
from agent_audit.report.wording import describe_dollars
from agent_audit.store.paths import COMPARISON_FILE
from agent_audit.store.runs import load_record

_MOST_RUNS_IN_FULL = 5
_WORK = {"writer": "for the writer", "target": "for trials", "judge": "for the judge"}


def carry_out(selection: Selection, options: Options, *, as_json: bool, dry_run: bool) -> int:
    if any(is_comparison(path, options) for path in selection.paths):
        return _compare(selection, options, as_json=as_json, dry_run=dry_run)
    found = load_skills(selection, options)
    skills, errors = found.skills, found.errors
    for error in errors:
        complain(error)
    if dry_run and skills:

        async def foresee(services: Services) -> None:
            lacking = await _list_shortages(services, skills)
            estimate, needs = estimate_audits(services, skills), _weigh_needs(services, skills)
            print_estimate(services, estimate, lacking, needs, as_json=as_json)

        launch(options, skills, foresee, downloads=False)
        return BAD_INPUT if errors else PASSED
    outcomes = launch(options, skills, lambda services: audit_all(services, skills)) if skills else []
    runs = sorted((outcome for outcome in outcomes if isinstance(outcome, Run)), key=_severity)
    for outcome in outcomes:
        if isinstance(outcome, AuditError):
            errors.append(outcome)
            complain(outcome)
    for run in runs if as_json or len(runs) <= _MOST_RUNS_IN_FULL else ():
        print_run(run, as_json=as_json)
    if not runs and not errors:
        click.echo("No skill was picked, so there is nothing to audit.", err=True)
    if (found.several and runs) or selection.shard:
        from agent_audit.commands.collection.save import save_collection
        from agent_audit.report.collection import render_collection

        summaries = [run.summary for run in runs]
        collection = save_collection(
            summaries, errors, *selection.locate_collection(options), shard=selection.shard
        )
        if not as_json:
            click.echo("\n" + render_collection(collection))
    codes = [run.summary.exit_code for run in runs] + [exit_code_of(error) for error in errors]
    return pick_worst(codes)


def _severity(run: Run) -> tuple[int, float, float]:
    summary = run.summary
    score = summary.rubric.mean if summary.rubric and summary.rubric.mean else 0.0
    share = summary.cases.passed / max(summary.cases.total, 1)
    return CODES_WORST_FIRST.index(summary.exit_code), share, score


async def _list_shortages(services: Services, skills: Sequence[LoadedSkill]) -> list[str]:
    from agent_audit.audit.supplies import list_shortages

    target = services.backends.target.profile
    return [
        f"{loaded.skill.name}: {sentence}" if len(skills) > 1 else sentence
        for loaded in skills
        for sentence in await list_shortages(loaded, target)
    ]


def _weigh_needs(services: Services, skills: Sequence[LoadedSkill]) -> dict[Need, bool]:
    """A need counts as given only if it is given to every skill that has it."""
    needs: dict[Need, bool] = {}
    for loaded in skills:
        given = weigh_needs(loaded, services.options, services.choose_writer(loaded, Meter()))
        needs |= {need: there and needs.get(need, True) for need, there in given.items()}
    return needs


def print_estimate(
    services: Services,
    estimate: Estimate,
    lacking: Sequence[str] = (),
    needs: Mapping[Need, bool] | None = None,
    *,
    as_json: bool,
) -> None:
    ceiling_usd = services.scheduler.budget.ceiling_usd
    rounds = foresee_rounds(estimate.calls, services)
    cap = choose_call_cap(services.backends, estimate.calls.total())
    needed = list(needs or ())
    given = [need for need, there in (needs or {}).items() if there]
    if as_json:
        figures: dict[str, object] = {
            "calls": estimate.calls,
            "cost_usd": estimate.cost_usd,
            "budget_usd": ceiling_usd,
        }
        figures |= {"call_cap": cap} if cap else {}
        figures |= {"needs": needed, "given": given} if needed else {}
        click.echo(json.dumps(figures | rounds | ({"lacking": lacking} if lacking else {})))
        return
    if needed:
        target = services.backends.target.profile.label
        click.echo(
            printable(f"Needs: {', '.join(needed)}. Of those, {target} gives {', '.join(given) or 'none'}.")
        )
    for sentence in [
        *(f"It lacks {need}. {WHO_GIVES[need]}" for need in needed if need not in given),
        *lacking,
    ]:
        click.echo(printable(sentence))
    roles = Counter(map(name_role, estimate.calls.elements()))
    calls = ", ".join(f"{roles[role]:,} {work}" for role, work in _WORK.items() if roles[role])
    ceiling = "the task's own" if ceiling_usd is None else describe_dollars(ceiling_usd)
    click.echo(f"About {estimate.calls.total():,} calls ({calls}), not counting retries or the cache.")
    if rounds:
        click.echo(describe_rounds(rounds))
    if cap:
        click.echo(printable(describe_call_cap(services.backends, cap)))
    # What the host uses is not ours to limit.
    limit = "" if rounds and not estimate.known_usd else f" Ceiling: {ceiling}."
    click.echo(f"Estimate: {describe_dollars(estimate.cost_usd)}.{limit} Nothing was run.")


def _compare(selection: Selection, options: Options, *, as_json: bool, dry_run: bool) -> int:
    from agent_audit.commands.compare.setup import open_comparison
    from agent_audit.records.comparison import SavedComparison
    from agent_audit.report.comparison import render_saved_comparison

    if len(selection.paths) > 1 or selection.shard or selection.changed_since:
        raise AuditError("Targets are compared on one skill or task at a time. Name one PATH.")

    async def compare() -> Summary | None:
        with open_progress() as progress:
            async with open_comparison(selection.paths[0], options, progress, os.environ) as setup:
                if not dry_run:
                    return await setup.run()
        print_estimate(setup.services, setup.estimate(), as_json=as_json)
        return None

    if (summary := anyio.run(compare)) is None:
        return PASSED
    if as_json:
        click.echo(summary.model_dump_json(ensure_ascii=True))
    elif not summary.targets:
        click.echo(printable("\n".join([summary.stopped or summary.headline, *summary.questions])))
    else:
        folder = Path(summary.run_dir)
        click.echo(
            "\n" + render_saved_comparison(load_record(folder / COMPARISON_FILE, SavedComparison), folder)
        )
    return summary.exit_code
