"""Files saved by a released main open whole. The fixtures are never regenerated."""

import shutil

import pytest

from harness import ROOT, audit, cli, edit, scripted
from loopback import Server


@pytest.fixture
def skill(tmp_path):
    """A suite, an accepted.json and a comprehensive run, all of format 1."""
    return shutil.copytree(ROOT / "tests/fixtures/format-1/ticket-reply", tmp_path / "ticket-reply")


def test_the_suite_reruns_unchanged(skill):
    before = (skill / "refs/schemas.json").read_bytes()
    with Server(scripted()) as server:
        result = audit(skill, server, "--frozen")
    assert (result.code, result.summary["cases"]["passed"]) == (0, 12)
    assert (skill / "refs/schemas.json").read_bytes() == before


def test_the_accepted_file_shows_a_regression_in_a_fresh_clone(skill):
    shutil.rmtree(skill / "run")
    edit(skill, "14", "30")
    with Server(scripted()) as server:
        result = audit(skill, server, "--frozen")
    assert result.code == 1 and result.summary["regressions"]


def test_the_comprehensive_run_is_reported(skill):
    result = cli("report", skill / "run/run-1", "--format", "terminal")
    assert "12 of 12 cases passed" in result.out and "guarded" in result.out
