"""Grading a saved run again says what the run said, unless the assertions or the judge differ."""

import shutil

from harness import audit, calls, cli, copy_ticket, edit, load_suite, save_suite, scripted
from loopback import Server


def statuses(outcome):
    return {claim["id"]: claim["status"] for claim in outcome.summary["claims"]}


def test_what_the_mutants_showed_is_kept(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        first = audit(skill, server, "--mode", "comprehensive")
        trials = len(calls(server, "trial"))
        again = cli("grade", skill, "--json")
        assert len(calls(server, "trial")) == trials
    assert {"guarded", "unchecked"} <= set(statuses(first).values())
    assert again.summary["claims"] == first.summary["claims"]


def test_a_weakened_assertion_no_longer_guards_its_claim(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        assert statuses(audit(skill, server, "--mode", "comprehensive"))["refund"] == "guarded"
        suite = load_suite(skill)
        for one in (one for case in suite["evals"] for one in case["assertions"] if one["claim"] == "refund"):
            one["check"] = {"kind": "contains", "value": "Thanks"}
        save_suite(skill, suite)
        assert statuses(cli("grade", skill, "--json"))["refund"] == "undecided"


def test_a_regression_is_still_one_however_often_it_is_graded(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        audit(skill, server)
        edit(skill, "# Ticket reply", "# Replies")
    with Server(scripted(trial=lambda system, prompt: "No.")) as server:
        suite = load_suite(skill)
        for one in (one for case in suite["evals"] for one in case["assertions"]):
            del one["generated"]
        save_suite(skill, suite)
        regressed = audit(skill, server).summary["regressions"]
        assert regressed and cli("grade", skill, "--json").summary["regressions"] == regressed
        shutil.rmtree(skill / "run" / "run-1")
        assert cli("grade", skill, "--json").summary["regressions"] == regressed
