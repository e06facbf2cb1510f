"""One small input for each irregularity that public skills have."""

import json
from pathlib import Path

import pytest

from agent_audit.errors import AuditError
from agent_audit.formats.discovery import find_skills
from agent_audit.formats.existing import read_existing_tests
from agent_audit.formats.skill import read_skill
from agent_audit.stages.lint.rules import lint_path

QUIRKS = Path(__file__).parents[1] / "fixtures" / "quirks"
EXPECTED = json.loads((QUIRKS / "expected.json").read_text(encoding="utf-8"))
READABLE = [entry for entry in EXPECTED if "error_mentions" not in entry]
FAULTY = [entry for entry in EXPECTED if "error_mentions" in entry]


def list_errors(path):
    try:
        (main,) = find_skills(path)
    except AuditError as error:
        return [str(error)]
    return [finding.message for finding in lint_path(main) if finding.severity == "error"]


@pytest.mark.parametrize("entry", READABLE, ids=lambda entry: entry["path"])
def test_a_readable_input_is_read_rightly(entry):
    skill = read_skill(QUIRKS / entry["path"])
    cases = [case for source in read_existing_tests(skill) for case in source.cases]
    shown = {"name": skill.name, "description": skill.description, "allowed_tools": list(skill.allowed_tools)}
    shown |= {"path": entry["path"], "cases": len(cases)}
    assert {key: shown[key] for key in entry} == entry
    assert list_errors(QUIRKS / entry["path"]) == []


@pytest.mark.parametrize("entry", FAULTY, ids=lambda entry: entry["path"])
def test_a_faulty_input_is_reported_with_its_cause(entry):
    (error,) = list_errors(QUIRKS / entry["path"])
    assert entry["error_mentions"].lower() in error.lower()
