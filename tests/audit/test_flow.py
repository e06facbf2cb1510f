"""Each case moves at its own pace, and a large run gives the results that a small one would."""

import json
import threading

from agent_audit.records.suite import PLANNED_PROMPT
from agent_audit.store.result_log import MOST_IN_MEMORY
from harness import audit, calls, cli, copy_ticket, load_suite, scripted, wants, write_skill
from loopback import Server, error

USUAL = scripted().parts


def is_about_refunds(prompt):
    return "Rule: If the customer asks" in prompt


def test_no_case_waits_for_the_slowest_to_be_written(tmp_path):
    judged, waited = threading.Event(), []

    def case(system, prompt):
        if is_about_refunds(prompt):
            waited.append(judged.wait(30))
        return USUAL["case"](system, prompt)

    respond = scripted(case=case, judge=lambda s, p: (judged.set(), USUAL["judge"](s, p))[1])
    with Server(respond) as server:
        result = audit(copy_ticket(tmp_path), server)
    assert (waited, result.code, [entry["id"] for entry in result.evals]) == ([True], 0, [1, 2, 3, 4, 5])


def test_the_next_run_writes_the_case_that_this_one_could_not(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(
        scripted(case=lambda s, p: error(400) if is_about_refunds(p) else USUAL["case"](s, p))
    ) as server:
        first = audit(skill, server)
    assert (first.code, first.summary["cases"]["passed"]) == (3, 4)
    assert "Run again" in first.summary["stopped"]
    with Server(scripted()) as server:
        second = audit(skill, server, "--extend", "--resume")
    assert (second.code, second.summary["cases"]["passed"], len(calls(server, "case"))) == (0, 5, 1)
    assert "<" not in "".join(case["prompt"] for case in load_suite(skill)["evals"])


def test_a_case_that_cannot_be_written_leaves_no_placeholder(tmp_path):
    skill = copy_ticket(tmp_path)
    nothing = {"message": "", "expected": ""}
    with Server(
        scripted(case=lambda s, p: nothing if is_about_refunds(p) else USUAL["case"](s, p))
    ) as server:
        first = audit(skill, server)
        assert audit(skill, server).summary["calls"] == {"trial": 4}
    assert "The writer gave no usable case for refund." in first.summary["notes"]
    assert len(load_suite(skill)["evals"]) == 4


def test_new_cases_keep_clear_of_imported_ids(tmp_path):
    skill = copy_ticket(tmp_path)
    (skill / "evals").mkdir()
    theirs = [{"id": 1, "prompt": "hi", "expectations": ["Greets"]}]
    (skill / "evals" / "evals.json").write_text(json.dumps({"evals": theirs}))
    with Server(scripted()) as server:
        ids = [entry["id"] for entry in audit(skill, server, "--extend").evals]
    assert ids == [1, 2, 3, 4, 5, "evals/evals.json:1"]


def test_results_beyond_those_kept_in_memory_are_counted_and_shown(tmp_path):
    last = MOST_IN_MEMORY + 2
    cases = [*(wants("mock", number) for number in range(1, last)), wants("absent", last)]
    skill = write_skill(tmp_path, "Answer.", evals=cases)
    result = cli("run", skill, "--mock", "--no-baseline", "--no-cache", "--json")
    assert (result.summary["cases"]["passed"], result.summary["actions"][0]["cases"]) == (last - 1, [last])
    assert [entry["status"] for entry in result.evals[-2:]] == ["passed", "failed"]
    assert len(result.saved("run.json")["cases"][-1]["trials"]) == 4
    assert "Says absent" in (skill / "run" / "run-1" / "report.html").read_text(encoding="utf-8")


def test_an_added_case_or_a_rubric_run_leaves_a_planned_case_alone(tmp_path):
    planned = {"id": 2, "claim": "ok", "prompt": PLANNED_PROMPT}
    claims = [{"id": "ok", "quote": "Say ok."}]
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("mock"), planned], claims=claims)
    assert cli("add", skill, "--prompt", "hello", "--expect", "Greets").code == 0
    assert "tasks" not in cli("run", skill, "--mock", "--rubric", "--json").summary["calls"]
    _, kept, added = load_suite(skill)["evals"]
    assert (kept, added["prompt"], added.get("claim")) == (planned, "hello", None)
