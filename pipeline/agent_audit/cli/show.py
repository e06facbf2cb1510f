"""`agent-audit show`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agent_audit.cli.flags import PATH, json_flag, suite_flag
from agent_audit.errors import AuditError
from agent_audit.report.plain import printable

if TYPE_CHECKING:
    from agent_audit.audit.load import LoadedSkill

_ONE_A_LINE = ("needs", "not_run", "notes")


@click.command("show")
@click.argument("path", type=PATH)
@json_flag
@suite_flag
def command(path: Path, as_json: bool, suite: Path | None) -> None:
    """Say what is read from a skill. Calls no model."""
    from agent_audit.audit.load import load_skill
    from agent_audit.cli.main import complain
    from agent_audit.exit_codes import BAD_INPUT, PASSED
    from agent_audit.records.options import Options
    from agent_audit.skill.discovery import find_skills

    code = PASSED
    for main in find_skills(path):
        try:
            facts = _describe(load_skill(main, Options(suite=suite)), as_json=as_json)
        except AuditError as error:
            complain(error)
            code = BAD_INPUT
            continue
        click.echo(json.dumps(facts) if as_json else _tabulate(facts))
    raise click.exceptions.Exit(code)


def _describe(loaded: "LoadedSkill", *, as_json: bool) -> dict[str, Any]:
    from agent_audit.audit.needs import WHO_GIVES, list_needs

    skill, cases, needs = loaded.skill, loaded.cases, list_needs(loaded)
    return {
        "name": skill.name,
        "description": skill.description,
        "kind": skill.kind,
        "path": str(skill.path),
        "allowed_tools": list(skill.allowed_tools),
        "files": [file.path for file in skill.files if not file.withheld],
        "not_given": [file.path for file in skill.files if file.withheld or file.path not in skill.given],
        "needs": list(needs)
        if as_json
        else [f"{need}: {why}. {WHO_GIVES[need]}" for need, why in needs.items()],
        "claims": len(loaded.suite.claims),
        "cases": len(cases),
        "assertions": sum(len(case.real_assertions) for case in cases),
        "sources": list(loaded.sources),
        "suite": str(loaded.paths.readable_suite),
        "runs": str(loaded.paths.runs),
        "not_run": _list_not_run(loaded),
        "notes": list(loaded.notes),
    }


def _list_not_run(loaded: "LoadedSkill") -> list[str]:
    from agent_audit.audit.not_run import list_not_run
    from agent_audit.records.options import Options

    lines = [f"{one.what}: {one.reason}" for one in list_not_run(loaded, Options(), len(loaded.cases))]
    lines += [
        f"case {case.id}: {one.unsupported}"
        for case in loaded.cases
        for one in case.assertions
        if one.unsupported
    ]
    return list(dict.fromkeys(lines))


def _tabulate(facts: dict[str, Any]) -> str:
    lines = []
    for key, value in facts.items():
        rows = value if key in _ONE_A_LINE else [", ".join(value) if isinstance(value, list) else str(value)]
        label = {"not_run": "not run", "claims": "rules"}.get(key, key)
        lines += [f"{label:<14}{' '.join(row.split())}\n" for row in rows if row]
    return printable("".join(lines))
