"""A run counts the tests that it did not try, and does not pass if the user's question is left open."""

import pytest

from agent_audit.records.suite import PLANNED_PROMPT, is_blank
from harness import audit, cli, wants, write_skill
from loopback import Server, text
from skill_folders import write_tree

GOOD = {"id": "a", "prompt": "Hi", "must_contain": ["ok"]}
BAD = {"id": "b", "prompt": "Hi", "must_contain": ["no"]}
FOLDER = {"evals/a/prompt.md": "Hi", "evals/a/graders/g.md": "---\ntype: regex\npattern: ok\n---\n"}
NEGATED = wants("ok")["assertions"][0] | {"negate": True}


def run(tmp_path, evals=None, files=None, *flags):
    skill = write_skill(tmp_path, "Say ok.", evals=evals)
    write_tree(skill, files or {})
    with Server(text("ok")) as server:
        return audit(skill, server, "--frozen", "--no-baseline", *flags)


def listing(*cases, **others):
    return {"evals/evals.json": {"evals": [GOOD, *cases]}} | others


@pytest.mark.parametrize(
    ("evals", "files", "code", "counted"),
    [
        ([wants("ok"), {"id": 2, "prompt": PLANNED_PROMPT}], None, 3, "1 case not run (not written)"),
        ([wants("ok"), wants("ok", 2, prompt="<to do>")], None, 3, "1 case not run (not written)"),
        ([wants("ok"), {"id": 2, "prompt": "<to do>"}], None, 0, "1 case not run (not written)"),
        ([wants("ok", must_not_contain=["ok"])], None, 3, "1 assertion not run (not read)"),
        ([wants("ok"), wants("ok", 2, needs=["shell"])], None, 0, "1 not run"),
        ([wants("ok", asserts=["Greets"])], None, 3, "1 assertion not run (not read)"),
        ([wants("ok", assertions=[NEGATED])], None, 3, "1 assertion not run (not read)"),
        ([wants("ok", checked_by="Ann", _checks=["later"])], None, 0, "1 of 1"),
        (
            None,
            {"evals/evals.json": {"evals": [GOOD], "schwer": [BAD, BAD]}},
            3,
            "2 cases not run (not read)",
        ),
        (
            None,
            {"evals/evals.json": {"evals": [GOOD], "defaults": {"checks": ["a"]}}},
            3,
            "assertion not run (not read)",
        ),
        (
            None,
            {"evals/evals.json": {"evals": [GOOD], "system_prompt": "Shout"}},
            3,
            "assertion not run (not read)",
        ),
        (None, {"evals/evals.json": {"evals": [GOOD], "should_trigger": ["Hi"]}}, 0, "1 of 1"),
        (None, listing(GOOD | {"not_contains": ["ok"]}), 1, "1 of 2"),
        *(
            ([wants("ok")], {name: [BAD]}, 1, "1 of 2")
            for name in ("evals.json", "tests/evals.json", "Evals/evals.json", "evals/a/b/more.jsonc")
        ),
        (None, listing(**{"evals/cases.md": "## One\n**Prompt:** Hi"}), 3, "1 file not run (not read)"),
        (None, listing(**{"evals/README.md": "## Tests", "evals/letter.md": "# Dear Ann"}), 0, "1 of 1"),
        (None, listing(**{"evals/more.json": {"a": {"b": [BAD]}}}), 3, "1 file not run (not read)"),
        (
            None,
            {"evals/a.toml": 'prompt = "Hi"', "evals/b.toml": 'prompt = "'},
            3,
            "passed; 1 file not run (not read)",
        ),
        (
            None,
            {"evaluations/a.json": GOOD, "evaluations/b.json": "{"},
            3,
            "passed; 1 file not run (not read)",
        ),
        (None, FOLDER | {"evals/b/prompt.md": ""}, 3, "passed; 1 file not run (not read)"),
        (None, FOLDER | {"evals/a/graders/h.yaml": "type: regex"}, 3, "1 assertion not run (unsupported)"),
        (
            None,
            FOLDER | {"evals/a/case.yaml": "assertions: [Greets]"},
            3,
            "1 assertion not run (unsupported)",
        ),
        (None, listing({"id": 2}), 3, "1 case not run (not read)"),
        (None, listing(GOOD | {"files": ["gone.txt"]}), 3, "passed, 1 not run"),
        (None, listing(GOOD | {"assertions": [{"type": "python"}]}), 3, "1 assertion not run (unsupported)"),
        (None, listing(GOOD | {"should_trigger": False}), 0, "passed, 1 not run"),
        (None, listing(**{"evals/more.csv": "prompt,expected\na,b"}), 3, "1 file not run (not read)"),
        (None, listing(**{"evals/more.json": '{"evals": [}'}), 3, "1 file not run (not read)"),
        (None, listing(**{"evals/edge/more.jsonl": '{"prompt": "a", "must_contain": "no"}'}), 1, "1 of 2"),
        (None, listing(**{"evals/prices.json": {"tea": 2}}), 0, "1 of 1"),
        (None, listing(GOOD | {"files": [{"path": "a.txt", "content": "b"}]}), 0, "2 of 2"),
        (None, listing(GOOD | {"assertions": [{"type": "contains", "text": "ok"}]}), 0, "2 of 2"),
        (None, listing(GOOD | {"assertions": [{"type": "content", "value": "(?i)OK|fine"}]}), 0, "2 of 2"),
    ],
)
def test_the_verdict_counts_what_was_not_run(tmp_path, evals, files, code, counted):
    outcome = run(tmp_path, evals, files)
    assert outcome.code == code
    assert counted in outcome.summary["headline"]


def test_cases_left_out_on_purpose_are_counted_and_change_nothing(tmp_path):
    outcome = run(tmp_path, [wants("ok", n) for n in (1, 2, 3)], {"evals/a.csv": "prompt\na"}, "--case", "2")
    assert outcome.code == 0
    assert (
        "1 of 1 case passed; 2 cases not run (left out), 1 file not run (not read)"
        in outcome.summary["headline"]
    )
    assert outcome.summary["not_run"][0]["what"] == "cases 1, 3"


def test_markup_is_not_a_placeholder():
    real = ["<h1> comes before <p>", "<img src=x>", "<!DOCTYPE html>", "<br/>", "<a@b.org>", "<https://a.b>"]
    assert [one for one in [*real, "<a fact, e.g. x = 2>"] if is_blank(one)] == ["<a fact, e.g. x = 2>"]


@pytest.mark.parametrize("form", ["markdown", "html", "junit", "github", "csv"])
def test_every_format_names_what_was_not_read(tmp_path, form):
    (tmp_path / "out").mkdir()
    run(tmp_path, None, listing(**{"evals/lost.csv": "prompt,expected\na,b"}))
    made = cli("report", tmp_path / "notes", "--format", form, "--output", tmp_path / "out")
    pages = [file.read_text(encoding="utf-8") for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert "evals/lost.csv" in made.out + "".join(pages)


def test_a_run_that_graded_nothing_says_so_on_github(tmp_path):
    run(tmp_path, [wants("ok")], None, "--no-grade")
    assert "none was graded" in cli("report", tmp_path / "notes", "--format", "github").out
