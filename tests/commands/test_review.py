"""A person's verdict stands: in the run, in later runs and gradings, and in what sums the run up."""

import itertools
import json
import re

import pytest

from agent_audit.commands.last_run import reopen
from agent_audit.commands.review import find_doubt, record_verdict
from agent_audit.records.options import Options
from agent_collections import build_shelf, respond
from comparisons import save_targets
from harness import (
    audit,
    calls,
    cli,
    edit,
    load_suite,
    prompt_of,
    save_suite,
    scripted,
    verdicts,
    via,
    wants,
    write_skill,
)
from loopback import Server

KIND = {"id": 1, "prompt": "Hi", "assertions": [{"text": "Is kind"}]}
FIRST = ("--case", 1, "--assertion", 1)


def harsh(trial=lambda system, prompt: "Hello there."):
    return scripted(trial=trial, judge=lambda system, prompt: verdicts(prompt, lambda assertion, work: False))


def numbered():
    count = itertools.count()
    return lambda system, prompt: f"Hello number {next(count)}."


def first_result(outcome):
    return outcome.saved("run.json")["cases"][0]["assertions"][0]


@pytest.fixture
def skill(tmp_path):
    return write_skill(tmp_path, "Be kind.", evals=[KIND])


def test_an_overruled_judge_stays_overruled_until_the_person_changes_their_mind(skill):
    with Server(harsh()) as server:
        assert audit(skill, server).code == 1
        passed = cli("review", skill, *FIRST, "--pass", "--json")
        server.requests.clear()
        later = [
            audit(skill, server),
            cli("grade", skill, "--json"),
            cli("grade", skill / "run/run-1", "--json"),
        ]
        assert len(calls(server, "trial")) == 1
        for outcome in (passed, *later):
            assert (outcome.code, outcome.summary["regressions"]) == (0, [])
            assert first_result(outcome)["evidence"].startswith(
                "a person passed it; the judge had failed it: as seen"
            )

        failed = cli("review", skill, *FIRST, "--fail", "--json")
        for outcome in (failed, audit(skill, server), cli("grade", skill, "--json")):
            assert outcome.code == 1
            assert first_result(outcome)["evidence"].startswith(
                "a person failed it; the judge had failed it: as seen"
            )
    (row,) = (skill / "refs/reviews.jsonl").read_text().splitlines()
    assert json.loads(row)["passed"] is False


def test_a_new_reply_goes_to_the_judge_with_the_earlier_verdict_and_is_no_regression(skill):
    with Server(harsh(numbered())) as server:
        audit(skill, server, "--no-baseline")
        assert cli("review", skill, *FIRST, "--pass").code == 0
        assert cli("grade", skill, "--json").summary["assertions"]["passed"] == 1
        server.requests.clear()
        again = audit(skill, server, "--no-baseline")
        assert (again.code, again.summary["regressions"]) == (1, [])
        assert "Hello number 0." in prompt_of(calls(server, "judge")[0])


def test_failing_what_the_judge_passed_needs_no_retries_and_is_no_regression(skill):
    with Server(scripted(trial=lambda system, prompt: "Go away.")) as server:
        audit(skill, server)
        cli("grade", skill)
        assert cli("review", skill, *FIRST, "--fail").code == 1
        server.requests.clear()
        again = audit(skill, server)
        assert (again.code, again.summary["regressions"], len(calls(server, "trial"))) == (1, [], 1)


def test_what_only_a_person_can_decide_is_not_asked_twice_of_one_reply(tmp_path):
    skill = write_skill(
        tmp_path, "Be kind.", evals=[KIND | {"assertions": [{"text": "Is kind", "human_review": True}]}]
    )
    with Server(harsh()) as server:
        assert audit(skill, server).code == 3
        assert cli("review", skill, stdin="y\n").code == 0
        assert audit(skill, server).code == 0
    with Server(harsh(numbered())) as server:
        assert audit(skill, server).summary["cases"]["pending"] == 1


def test_an_edit_is_no_longer_blamed_for_a_failure_that_a_person_overruled(tmp_path):
    skill = write_skill(
        tmp_path, "Be kind.", evals=[KIND | {"claim": "kind"}], claims=[{"id": "kind", "quote": "Be kind."}]
    )
    respond = scripted(
        trial=lambda system, prompt: "Hi." if "brief" in system else "Hello, friend.",
        judge=lambda system, prompt: verdicts(prompt, lambda assertion, work: "friend" in work),
    )
    with Server(respond) as server:
        audit(skill, server)
        edit(skill, "Be kind.", "Be kind and brief.")
        assert audit(skill, server).summary["edits"][0]["outcome"] == "broke"
    reviewed = cli("review", skill, *FIRST, "--pass", "--json")
    assert (reviewed.code, reviewed.summary["edits"][0]["outcome"]) == (3, "unverified")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--pass",), "--case 3 --assertion 1"),
        ((*FIRST, "--pass", "--fail"), "contradict"),
        (("--case", 9, "--assertion", 1, "--pass"), "run 1 has case 1"),
        (("--case", 1, "--assertion", 2, "--pass"), "1. Is kind"),
        (("--case", 1, "--assertion", 0, "--pass"), "x>=1"),
        ((*FIRST, "--trial", 9, "--pass"), "one of 1, 2, 3, 4"),
    ],
)
def test_bad_flags_name_the_remedy_and_save_nothing(skill, flags, words):
    with Server(harsh()) as server:
        audit(skill, server)
    refused = cli("review", skill, *flags)
    assert refused.code == 2 and words in refused.err
    assert not (skill / "refs/reviews.jsonl").exists()


def test_a_collection_follows_a_review_and_report_rebuilds_it(tmp_path, monkeypatch):
    monkeypatch.chdir(build_shelf(tmp_path, rose="44444", weed="22222"))
    folder = tmp_path / "runs/collection-1"
    with Server(respond) as server:
        assert cli("run", "garden", "--rubric", *via(server)).code == 1
        assert "worth 2" in (folder / "report.html").read_text()
        for case in ("shade", "clay"):
            reviewed = cli("review", "garden/weed.md", "--case", case, "--assertion", 1, "--pass")
        assert "Updated runs/collection-1" in reviewed.err
        assert json.loads((folder / "collection.json").read_text())["exit_code"] == 0
        assert cli("run", "garden", "--rubric", *via(server)).code == 0
    (folder / "report.html").unlink()
    assert cli("report", folder).code == 0
    assert "Collection 1: passed" in (folder / "report.html").read_text()
    assert "In all: 2 passed" in cli("report", folder, "--format", "terminal").out


def test_a_comparison_follows_a_review_and_report_rebuilds_it(skill, tmp_path):
    with Server(harsh()) as server:
        target = {"type": "model", "id": "one", "model": "openai:a", "base_url": server.openai_url}
        compared = audit(skill, server, "--targets", save_targets(tmp_path, target))
    assert (compared.code, compared.summary["targets"][0]["eligible"]) == (1, False)

    assert cli("review", skill / "run/targets/one/run-1", *FIRST, "--pass").code == 0

    after = compared.saved("summary.json")
    assert (after["exit_code"], after["choice"], after["calls"]) == (0, "one", compared.summary["calls"])
    (page := skill / "run/run-1/report.html").unlink()
    assert cli("report", skill).code == 0
    assert re.search(r"Choose <span[^>]*>one", page.read_text())
    assert "CHOICE one" in cli("report", page.parent, "--format", "terminal").out
    assert 'testsuite name="notes on one"' in cli("report", skill, "--format", "junit").out


TASTE = {"text": "The verdict is right", "human_review": True}
TWINS = [
    {"id": n, "prompt": "Review this.", "inputs": {"a.py": f"1/{n}"}, "assertions": [TASTE]} for n in (1, 2)
]


def list_verdicts(outcome):
    return [case["verdict"] for case in outcome.saved("run.json")["cases"]]


def test_a_verdict_belongs_to_one_case(tmp_path):
    skill = write_skill(tmp_path, "Review.", evals=TWINS)
    with Server(scripted(trial=lambda system, prompt: "Fine.")) as server:
        audit(skill, server)
        cli("review", skill, "--case", 2, "--assertion", 1, "--fail")
        reviewed = cli("review", skill, *FIRST, "--pass", "--json")
        assert list_verdicts(reviewed) == list_verdicts(audit(skill, server)) == ["passed", "failed"]


def test_a_verdict_does_not_outlive_its_check(tmp_path):
    skill = write_skill(tmp_path, "Be exact.", evals=[wants("21")])
    with Server(scripted(trial=lambda system, prompt: "Three weeks.")) as server:
        audit(skill, server)
        assert cli("review", skill, *FIRST, "--pass").code == 0
        suite = load_suite(skill)
        suite["evals"][0]["assertions"][0]["check"]["value"] = "28"
        save_suite(skill, suite)
        assert audit(skill, server).code == 1


def test_a_review_keeps_a_verdict_that_was_given_while_it_was_open(tmp_path):
    skill = write_skill(tmp_path, "Review.", evals=TWINS)
    with Server(scripted(trial=lambda system, prompt: "Fine.")) as server:
        audit(skill, server)
    folder, run, loaded = reopen(skill, Options())
    cli("review", skill, "--case", 2, "--assertion", 1, "--fail")
    record_verdict(folder, loaded, find_doubt(run, "1", 1, None), passed=True)
    assert [case.verdict for case in reopen(skill, Options())[1].cases] == ["passed", "failed"]


def test_a_verdict_saved_without_a_key_holds_for_each_case_until_one_is_decided_anew(tmp_path):
    skill = write_skill(tmp_path, "Review.", evals=[case | {"turns": ["Sure?"]} for case in TWINS])
    output = "[Reply 1]\nFine.\n\n[Final reply]\nFine."
    row = {"output": output, "assertion": TASTE["text"], "passed": False, "prompt": "Review this."}
    (skill / "refs" / "reviews.jsonl").write_text(json.dumps(row))
    with Server(scripted(trial=lambda system, prompt: "Fine.")) as server:
        assert list_verdicts(audit(skill, server)) == ["failed", "failed"]
        cli("review", skill, *FIRST, "--pass")
        assert list_verdicts(audit(skill, server)) == ["passed", "failed"]


def test_later_pages_follow_a_review_and_say_when_a_verdict_was_on_another_reply(skill):
    with Server(harsh(numbered())) as server:
        for _ in range(2):
            audit(skill, server)
        cli("review", skill / "run/run-1", *FIRST, "--pass")
        third = audit(skill, server).summary
    pages = [(skill / f"run/run-{number}/report.html").read_text() for number in (1, 2, 3)]
    assert re.search(r'Run 1</a></td><td><span class="chip good">passed', pages[1])
    assert ["that verdict does not cover this one" in page for page in pages] == [False, False, True]
    assert "your verdict was on an earlier reply" in third["actions"][0]["evidence"][0]
