"""Files saved by a released main open whole. The fixtures are never regenerated."""

import re
import shutil

import pytest

from agent_audit.audit.load import load_skill
from agent_audit.records.options import Options
from harness import ROOT, audit, cli, edit, scripted, via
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


@pytest.fixture
def shop(tmp_path):
    """A suite, audited.json, accepted.json, a review, and a run with two edits, as 0.1.0 saved them."""
    return shutil.copytree(ROOT / "tests/fixtures/format-1/shop", tmp_path / "shop")


def undo_edits(shop):
    edit(shop, "30 days", "14 days")
    edit(shop, "- End the reply with the line `Ride safely.`\n", "")


def test_the_accepted_skill_passes_with_no_edit_and_its_review_stands(shop):
    shutil.rmtree(shop / "run")
    undo_edits(shop)
    before = {path: path.read_bytes() for path in (shop / "refs").iterdir()}
    with Server(scripted()) as server:
        result = audit(shop, server, "--frozen")
    summary = result.summary
    assert (result.code, summary["cases"]["passed"], summary["edits"], summary["not_run"]) == (0, 6, [], [])
    assert {path: path.read_bytes() for path in before} == before


def test_edits_are_measured_from_the_saved_version(shop):
    shutil.rmtree(shop / "run")
    (shop / "form.bin").write_bytes(b"\0another form")
    with Server(scripted()) as server:
        result = audit(shop, server, "--frozen", "--edits", "list")
    assert [(one["file"], one["kind"]) for one in result.summary["edits"]] == [
        ("SKILL.md", "changed"),
        ("SKILL.md", "added"),
        ("form.bin", "changed"),
    ]
    assert (result.code, bool(result.summary["regressions"])) == (1, True)


def test_a_shared_file_that_the_saved_version_could_not_hold_is_no_edit(shop):
    undo_edits(shop)
    (shop.parent / ".git").mkdir()
    (shop.parent / "shared.md").write_text("Be brief.\n")
    edit(shop, "Attach form.bin", "See ../shared.md. Attach form.bin")
    saved = shop / "refs/audited.json"
    saved.write_text(saved.read_text().replace("Attach form.bin", "See ../shared.md. Attach form.bin"))
    loaded = load_skill(shop, Options())
    assert ("../shared.md" in loaded.skill.given, loaded.changes.edits) == (True, ())


@pytest.mark.parametrize("form", ["terminal", "markdown", "html", "junit"])
def test_a_run_with_edits_is_reported(shop, form, tmp_path):
    result = cli("report", shop / "run/run-4", "--format", form, "--output", tmp_path)
    written = "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob("*.*"))
    assert (result.code, "30 days" in written) == (0, True)


def test_the_edits_of_a_saved_run_are_shown_as_changes_and_each_accept_names_one(shop):
    shown = cli("report", shop / "run/run-4", "--format", "terminal").out
    cli("report", shop / "run/run-4")
    page = (shop / "run/run-4/report.html").read_text(encoding="utf-8")
    offers = re.findall(r"agent-audit accept \S+ ?(\S*)", shown + page)
    assert "Do not merge yet." in shown and re.search(r"(?m)^FAILED Changed: .*30 days", shown)
    assert set(offers) == {"--claim"} and " PATH" not in shown + page


def test_two_saved_runs_are_compared(shop):
    result = cli("diff", shop / "run/run-3", shop / "run/run-4")
    assert (result.code, "30 days" in result.out) == (1, True)


def test_the_edits_of_a_saved_run_are_accepted(shop):
    with Server(scripted()) as server:
        assert cli("accept", shop, *via(server)).code == 0
        result = audit(shop, server, "--frozen")
    assert (result.code, result.summary["edits"]) == (0, [])


def test_a_saved_patch_is_applied(tmp_path):
    notes = shutil.copytree(ROOT / "tests/fixtures/format-1/notes", tmp_path / "notes")
    for path in (notes / "run").rglob("*.json"):
        path.write_text(path.read_text(encoding="utf-8").replace("/skills/", f"{tmp_path.as_posix()}/"))
    obeys = scripted(trial=lambda system, prompt: "apples" if system.count("Mention apples") > 1 else "none")
    with Server(obeys) as server:
        result = cli("fix", notes, "--apply", *via(server), "--writer", "mock", "--judge", "mock")
    assert (result.code, (notes / "SKILL.md").read_text().count("Mention apples.")) == (0, 2)
