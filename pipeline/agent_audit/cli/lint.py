"""`agent-audit lint`."""

import json
from collections import Counter
from pathlib import Path

import click

from agent_audit.cli.flags import json_flag
from agent_audit.exit_codes import FAILED
from agent_audit.report.plain import near, printable


@click.command("lint")
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@json_flag
@click.option("--ignore", metavar="RULE", multiple=True, help="Switch a rule off. Repeat it, or use commas.")
@click.option("--list", "list_rules", is_flag=True, help="Print the rules and stop.")
def command(paths: tuple[Path, ...], as_json: bool, ignore: tuple[str, ...], list_rules: bool) -> None:
    """Check skills for faults that need no model to find.

    PATH is a skill's folder, any file in it, an agent file, or a folder of them.
    Exits 1 if a finding is an error.
    """
    from agent_audit.formats.shared_tests import SharedReads
    from agent_audit.lint.rules import RULES, lint_path
    from agent_audit.skill.discovery import find_skills_around

    if list_rules:
        for name, rule in RULES.items():
            click.echo(f"{name:26} {rule.severity:8} {rule.summary}")
        return
    if not paths:
        raise click.UsageError("Give a PATH: a skill's folder, an agent file, or a folder of them.")
    ignored = [rule for given in ignore for rule in given.replace(",", " ").split()]
    mains = dict.fromkeys(main for path in paths for main in find_skills_around(path))
    counts: Counter[str] = Counter()
    reads = SharedReads() if len(mains) > 1 else None
    for main in mains:
        findings = lint_path(main, ignored, reads)
        counts.update(finding.severity for finding in findings)
        if as_json:
            click.echo(json.dumps({"path": str(main), "findings": [each.model_dump() for each in findings]}))
            continue
        for each in findings:
            place = f"{near(main.parent / each.file)}:{each.line}"
            line = f"{place}: {each.severity} [{each.rule}] {each.message}"
            click.echo(printable(line).replace("\n", "\\n"))
    if not as_json:
        found = ", ".join(
            f"{name}: {counts[name]}" for name in ("error", "warning", "advice") if counts[name]
        )
        click.echo(f"{len(mains)} checked; {found or 'no findings'}")
    if counts["error"]:
        raise click.exceptions.Exit(FAILED)
