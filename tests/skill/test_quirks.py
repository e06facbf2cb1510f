"""One small input for each irregularity that public skills have."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from agent_audit.cli.main import main

QUIRKS = Path(__file__).parents[1] / "fixtures" / "quirks"
EXPECTED = json.loads((QUIRKS / "expected.json").read_text(encoding="utf-8"))
READABLE = [entry for entry in EXPECTED if "error_mentions" not in entry]
FAULTY = [entry for entry in EXPECTED if "error_mentions" in entry]


def call(command, entry):
    return CliRunner().invoke(main, [command, str(QUIRKS / entry["path"]), "--json"], catch_exceptions=False)


@pytest.mark.parametrize("entry", READABLE, ids=lambda entry: entry["path"])
def test_a_readable_input_is_read_rightly(entry):
    shown = json.loads(call("show", entry).stdout) | {"path": entry["path"]}
    assert {key: shown[key] for key in entry} == entry
    assert call("lint", entry).exit_code == 0


@pytest.mark.parametrize("entry", FAULTY, ids=lambda entry: entry["path"])
def test_a_faulty_input_is_reported_with_its_cause(entry):
    result = call("lint", entry)
    if result.exit_code == 2:
        error = result.stderr
    else:
        assert result.exit_code == 1
        (error,) = [
            each["message"] for each in json.loads(result.stdout)["findings"] if each["severity"] == "error"
        ]
    assert entry["error_mentions"].lower() in error.lower()
