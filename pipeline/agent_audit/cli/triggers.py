"""`agent-audit triggers`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_audit.cli.flags import PATH, call_flags, json_flag, runner_flag
from agent_audit.errors import AuditError
from agent_audit.exit_codes import INCOMPLETE, PASSED, choose_code, pick_worst
from agent_audit.report.plain import printable

if TYPE_CHECKING:
    from agent_audit.audit.services import Services
    from agent_audit.records.summary import Triggers


@click.command("triggers")
@click.argument("path", type=PATH)
@click.option("--queries", type=PATH, metavar="FILE", help="A list of {query, should_trigger}.")
@json_flag
@click.option("--model", metavar="SPEC", help="The model under test.")
@click.option("--writer", metavar="SPEC", help="The model that writes the queries. [default: --model]")
@runner_flag
@call_flags
def command(path: Path, queries: Path | None, as_json: bool, **flags: Any) -> None:
    """Measure when the agent loads a skill.

    The skills of a collection or a plugin are installed together, so that one can take another's query.
    """
    from agent_audit.audit.load import prepare
    from agent_audit.audit.triggers import NEEDS_AGENT, measure_triggers, read_queries, why_never_loaded
    from agent_audit.cli.launch import launch
    from agent_audit.cli.settings import read_options
    from agent_audit.models.scheduler import Meter
    from agent_audit.records.call import CallError
    from agent_audit.skill.discovery import find_skills

    options = read_options(flags, [path])
    skills = [s for main in find_skills(path) if (s := prepare(main, options)).skill.kind == "skill"]
    if not skills:
        raise AuditError(f"{path}: {NEEDS_AGENT}")
    if queries is not None and len(skills) > 1:
        raise AuditError(f"--queries is about one skill, but {path} holds {len(skills)}. Name one.")
    stored = [read_queries(loaded, queries) for loaded in skills]

    async def measure(services: "Services") -> list[int]:
        codes = []
        for loaded, known in zip(skills, stored, strict=True):
            meter, name = Meter(), loaded.skill.name
            if reason := why_never_loaded(loaded.skill, services.backends.target.profile.runner):
                skipped = {"skill": name, "skipped": reason}
                lines.append(json.dumps(skipped) if as_json else printable(f"{name}: not run: {reason}"))
                codes.append(PASSED)
                continue
            try:
                found = await measure_triggers(services, loaded, known, [s.skill for s in skills], meter)
            except CallError as error:
                services.progress.say(f"{name}: no queries could be written: {error}")
                codes.append(INCOMPLETE)
                continue
            facts = {"skill": name, "cost_usd": meter.usage.cost_usd, **found.model_dump(mode="json")}
            lines.append(json.dumps(facts) if as_json else printable("\n".join(_describe(name, found))))
            wrong = any(query.triggered is (not query.should_trigger) for query in found.queries)
            codes.append(choose_code(failed=wrong, incomplete=found.errored))
        return codes

    lines: list[str] = []
    codes = launch(options, skills, measure)
    for line in lines:
        click.echo(line)
    raise click.exceptions.Exit(pick_worst(codes))


def _describe(name: str, found: "Triggers") -> Iterator[str]:
    from agent_audit.report.wording import describe_rate
    from agent_audit.text.phrases import shorten

    yield f"{name}: precision {describe_rate(found.precision)}, recall {describe_rate(found.recall)}"
    for query in found.queries:
        text = shorten(query.query, 120)
        if query.triggered is None:
            yield f"  errored  {text}: {query.error}"
        elif query.triggered and not query.should_trigger:
            yield f"  unwanted {text}"
        elif query.should_trigger and not query.triggered:
            yield f"  missed   {text}" + (
                f" (taken by {', '.join(query.taken_by)})" if query.taken_by else ""
            )
