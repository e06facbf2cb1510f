"""Runs the lint rules on a skill, less those that are switched off."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.existing import read_existing_tests
from agent_audit.formats.shared_tests import SharedReads
from agent_audit.lint.body import check_body
from agent_audit.lint.catalogue import RULES, Hit
from agent_audit.lint.header import check_header
from agent_audit.lint.links import check_links
from agent_audit.lint.safety import check_safety
from agent_audit.records.skill import Finding, Skill
from agent_audit.skill.layout import is_file
from agent_audit.skill.read import read_skill
from agent_audit.skill.screening import find_switched_off
from agent_audit.store.suite import read_suite
from agent_audit.text.phrases import find_nearest
from agent_audit.text.secrets import redact

__all__ = ["RULES", "lint_path", "lint_skill"]

_SEVERITIES = ("error", "warning", "advice")


def lint_skill(skill: Skill, ignore: Collection[str] = ()) -> tuple[Finding, ...]:
    """The skill's findings, worst first. An unknown rule in `ignore` is an error."""
    return _lint(skill, ignore)


def lint_path(
    main: Path, ignore: Collection[str] = (), reads: SharedReads | None = None
) -> tuple[Finding, ...]:
    """As `lint_skill`, but a skill or a file of tests that cannot be read is a finding too."""
    try:
        skill = read_skill(main)
    except AuditError as error:
        _require_known(ignore)
        hit = _describe_refusal("unreadable", error, main.parent)
        return () if hit.rule in ignore else (_build_finding(hit, main.name),)
    refusals = []
    for read_tests in (partial(read_existing_tests, reads=reads), _read_stored_suite):
        try:
            read_tests(skill)
        except AuditError as error:
            refusals.append(_describe_refusal("tests-unreadable", error, skill.root))
    return _lint(skill, ignore, refusals)


def _read_stored_suite(skill: Skill) -> None:
    path = skill.root / "refs" / "schemas.json"
    if skill.kind == "skill" and is_file(path):
        read_suite(path)


def _lint(skill: Skill, ignore: Collection[str], refusals: Iterable[Hit] = ()) -> tuple[Finding, ...]:
    _require_known(ignore)
    known = chain(skill.findings, *(file.secrets for file in skill.files))
    hits = chain(
        (Hit(found.rule, found.line, found.message, found.file) for found in known),
        check_header(skill),
        check_body(skill),
        check_links(skill),
        check_safety(skill),
        refusals,
    )
    main = skill.main.path
    switched_off, unknown = set(), []
    for file in skill.files:
        name = file.path
        for line, rule in find_switched_off(file.text or ""):
            switched_off.add((name, rule))
            if rule not in RULES:
                unknown.append(
                    Hit("ignore-unknown", line, f"There is no rule `{rule}`. {_suggest(rule)}", name)
                )
    findings = {
        _build_finding(hit, main)
        for hit in chain(hits, unknown)
        if hit.rule not in ignore and switched_off.isdisjoint({(main, hit.rule), (hit.file, hit.rule)})
    }
    return tuple(
        sorted(
            findings,
            key=lambda f: (_SEVERITIES.index(f.severity), f.file != main, f.file, f.line, f.rule, f.message),
        )
    )


def _build_finding(hit: Hit, main: str) -> Finding:
    severity = RULES[hit.rule].severity
    return Finding(
        rule=hit.rule, severity=severity, file=hit.file or main, line=hit.line, message=redact(hit.message)
    )


def _describe_refusal(rule: str, error: AuditError, folder: Path) -> Hit:
    """A reader's `file:line:column: text`, taken apart. The message keeps the file's name."""
    text = str(error).removeprefix(f"{folder}/")
    place = re.match(r"(.+?)(?::(\d+))?(?::\d+)?: ", text)
    if place is None or text == str(error):
        return Hit(rule, 1, text)
    return Hit(rule, int(place[2] or 1), f"Cannot read {place[1]}: {text[place.end() :]}", place[1])


def _require_known(ignore: Collection[str]) -> None:
    for rule in ignore:
        if rule not in RULES:
            raise AuditError(f"--ignore {rule}: there is no such lint rule. {_suggest(rule)}")


def _suggest(rule: str) -> str:
    near = find_nearest(rule, RULES, 0.6)
    return f"Did you mean `{near}`?" if near else "`agent-audit lint --list` prints the rules."
