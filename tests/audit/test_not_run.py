"""A run counts the tests that it did not try, and does not pass if the user's question is left open."""

import pytest

from agent_audit.records.suite import PLANNED_PROMPT, is_blank
from harness import audit, wants, write_skill
from loopback import Server, text
from skill_folders import write_tree

GOOD = {"id": "a", "prompt": "Hi", "must_contain": ["ok"]}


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
        ([wants("ok"), {"id": 2, "prompt": PLANNED_PROMPT}], None, 3, "1 case not written"),
        ([wants("ok"), wants("ok", 2, prompt="<to do>")], None, 3, "1 case not written"),
        ([wants("ok"), {"id": 2, "prompt": "<to do>"}], None, 0, "1 case not written"),
        ([wants("ok", must_not_contain=["ok"])], None, 3, "1 assertion not read"),
        ([wants("ok"), wants("ok", 2, needs=["shell"])], None, 0, "1 not testable here"),
        (None, listing({"id": 2}), 3, "1 case not read"),
        (None, listing(GOOD | {"files": ["gone.txt"]}), 3, "1 unsupported"),
        (None, listing(GOOD | {"assertions": [{"type": "python"}]}), 3, "1 assertion unsupported"),
        (None, listing(GOOD | {"should_trigger": False}), 0, "1 unsupported"),
        (None, listing(**{"evals/more.csv": "prompt,expected\na,b"}), 3, "1 file not read"),
        (None, listing(**{"evals/more.json": '{"evals": [}'}), 3, "1 file not read"),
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
    assert "1 of 1 case passed; 2 cases left out, 1 file not read" in outcome.summary["headline"]
    assert outcome.summary["not_run"][0]["what"] == "cases 1, 3"


def test_markup_is_not_a_placeholder():
    real = ["<h1> comes before <p>", "<img src=x>", "<!DOCTYPE html>", "<br/>", "<a@b.org>", "<https://a.b>"]
    assert [one for one in [*real, "<a fact, e.g. x = 2>"] if is_blank(one)] == ["<a fact, e.g. x = 2>"]
