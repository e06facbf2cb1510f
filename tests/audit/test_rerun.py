"""Rerunning a stored suite: regressions, confirmation and accept."""

import itertools
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import (
    audit,
    calls,
    cli,
    copy_ticket,
    edit,
    follow,
    load_suite,
    save_suite,
    scripted,
    system_of,
    via,
    wants,
    write_skill,
)
from loopback import Server, error, text


@pytest.fixture
def audited(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        assert audit(skill, server).code == 0
        server.requests.clear()
        yield skill, server


def refund_case(skill):
    return next(case for case in load_suite(skill)["evals"] if case["claim"] == "refund")


def test_a_rerun_refreshes_only_the_outputs(audited):
    skill, server = audited
    before = (skill / "refs" / "schemas.json").read_bytes()
    result = audit(skill, server)
    assert (result.code, result.summary["calls"]) == (0, {"trial": 5})
    assert all(system_of(body) for body in server.bodies)
    assert (skill / "refs" / "schemas.json").read_bytes() == before
    assert result.summary["assertions"]["provisional"] == 0
    assert "Assertions already present — skipping Step 3." in result.err
    # The cached baselines chose the assertions, so they are no evidence of lift.
    assert (result.summary["lift"]["wins"], result.summary["lift"]["left_out"]) == (0, len(result.evals))


def test_reuse_makes_no_call_and_no_cache_makes_every_call(audited):
    skill, server = audited
    assert audit(skill, server, "--reuse").summary["calls"] == {}
    assert audit(skill, server, "--no-cache").summary["calls"] == {"trial": 10, "judge": 2}


def test_an_edit_is_named_until_it_is_accepted(audited, tmp_path):
    skill, server = audited
    number = refund_case(skill)["id"]
    edit(skill, "14 working days", "30 working days")
    shown = cli("run", skill, *via(server))
    assert shown.code == 1
    for expected in (
        "SKILL.md:10",
        f"case {number}:",
        "passed 6 of 6 trials before, and 0 of 6 now",
        "--claim refund",
    ):
        assert expected in shown.out
    assert audit(skill, server).summary["regressions"] == [number]
    assert not calls(server, "case") + calls(server, "assertions")
    server.requests.clear()
    accepted = cli("accept", skill)
    assert (accepted.code, server.requests) == (0, [])
    assert '+ The reply contains "30 working days"' in accepted.out
    assert "14" not in refund_case(skill)["expected_output"]
    assert audit(skill, server).code == 0

    clone = shutil.copytree(skill, tmp_path / "clone" / "ticket-reply", ignore=shutil.ignore_patterns("run"))
    edit(clone, "30 working days", "a month")
    assert audit(clone, server, "--frozen").summary["regressions"] == [number]


def test_accepting_a_deleted_rule_removes_its_assertions(audited):
    skill, server = audited
    edit(skill, "- End the reply with the line `Ride on, the Lumen crew`\n", "")
    assert len(audit(skill, server).summary["regressions"]) == 4
    assert cli("accept", skill).code == 0
    suite = load_suite(skill)
    assert "Ride on" not in str(suite["evals"]) + str(suite["claims"])
    assert audit(skill, server).code == 0


def test_a_persons_assertion_is_never_rewritten(audited, tmp_path):
    skill, server = audited
    suite = load_suite(skill)
    case = next(case for case in suite["evals"] if case["claim"] == "refund")
    case["assertions"][0] |= {"text": "Gives the wait", "owner": "support"}
    save_suite(skill, suite)
    edit(skill, "14 working days", "30 working days")
    accepted = cli("accept", skill)
    assert "kept, since a person wrote it: Gives the wait" in accepted.out
    assert refund_case(skill)["assertions"] == case["assertions"]

    shutil.rmtree(skill / "run")
    result = audit(skill, server)
    assert (result.code, result.summary["cases"]["failed"], result.summary["actions"][0]["kind"]) == (
        0,
        1,
        "accepted",
    )
    other = cli("run", skill, *via(server, "other"), "--json")
    assert (other.code, other.summary["regressions"]) == (1, [])
    assert "not-comparable" in other.summary["labels"]


def test_an_accepted_failure_that_was_fixed_can_regress(tmp_path):
    skill = write_skill(tmp_path, "bad", evals=[wants("good")])
    with Server(lambda body: text(system_of(body) or "none")) as server:
        assert [audit(skill, server).code, cli("accept", skill).code] == [1, 0]
        edit(skill, "bad", "good")
        assert audit(skill, server, "--edits", "list").code == 0
        edit(skill, "good", "bad")
        again = [audit(skill, server), audit(skill, server)]
    assert [(result.code, result.summary["regressions"]) for result in again] == [(1, [1]), (1, [])]


def test_an_edit_that_no_case_reaches_is_pointed_out(audited):
    skill, server = audited
    edit(skill, "- Never offer", "- Reply in Welsh on Fridays.\n- Never offer")
    result = audit(skill, server, "--edits", "list")
    assert (result.code, result.summary["coverage"]["unreached_edits"]) == (0, ["SKILL.md:12"])
    assert next(claim["line"] for claim in result.summary["claims"] if claim["id"] == "discount") == 13


@pytest.mark.parametrize(
    ("replies", "code", "outcome", "trials"),
    [
        (["ok"], 0, "passed", 1),
        (["no", "no", "no", "ok"], 0, "flaky", 4),
        (["no"] * 4, 1, "failed", 4),
        (["no", None, "no", "no", "no"], 1, "failed", 5),
        (["no", *[None] * 6], 3, "errored", 7),
    ],
)
def test_a_failure_counts_only_at_four_of_four(tmp_path, replies, code, outcome, trials):
    skill, script = write_skill(tmp_path, "Say ok.", evals=[wants("ok")]), iter(replies)
    with Server(lambda body: text(reply) if (reply := next(script)) else error(400)) as server:
        result = audit(skill, server, "--no-baseline")
    assert (result.code, result.evals[0]["assertions"][0]["outcome"], len(server.requests)) == (
        code,
        outcome,
        trials,
    )


def test_an_error_between_a_pass_and_a_failure_does_not_hide_the_regression(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    results = []
    for response in (text("ok"), error(400), text("no")):
        with Server(response) as server:
            results.append(audit(skill, server))
    assert [(result.code, result.summary["regressions"]) for result in results] == [
        (0, []),
        (3, []),
        (1, [1]),
    ]


@pytest.mark.parametrize("edited", [False, True])
def test_a_brittle_check_is_dropped_only_while_the_skill_is_unchanged(tmp_path, edited):
    skill = copy_ticket(tmp_path)
    check = {"rule": "brake", "text": "Says to stop", "check": "contains", "value": "stop riding"}
    with Server(scripted(assertions=lambda s, p: {"assertions": [check] * ("test brake" in p)})) as server:
        audit(skill, server)
    if edited:
        edit(skill, "# Ticket reply", "# Replies")
    with Server(scripted(trial=lambda s, p: follow(s, p).replace("stop riding", "get off"))) as server:
        result = audit(skill, server)
    assert (result.code, "Says to stop" in str(load_suite(skill)["evals"])) == (int(edited), edited)


def test_extend_adds_cases_and_leaves_the_old_ones(audited):
    skill, server = audited
    before = load_suite(skill)
    assert audit(skill, server, "--extend").code == 0
    after = load_suite(skill)
    assert (after["evals"][:5], after["claims"]) == (before["evals"], before["claims"])
    assert {case["claim"] for case in after["evals"]} == {claim["id"] for claim in after["claims"]}


def test_one_case_can_be_run_without_forgetting_the_others(tmp_path):
    skill, count = write_skill(tmp_path, "Say ok.", evals=[wants("ok", 1), wants("ok", 2)]), itertools.count()
    with Server(lambda body: text("ok" if next(count) < 3 else "no")) as server:
        audit(skill, server, "--no-baseline")
        assert audit(skill, server, "--no-baseline", "--case", 1).summary["cases"]["total"] == 1
        assert audit(skill, server, "--no-baseline").summary["regressions"] == [1, 2]


@pytest.mark.parametrize(("new", "regressions"), [("Say fine.", [1]), ("Say ok.", [])])
def test_what_was_only_ever_flaky_regresses_if_its_rule_was_edited(tmp_path, new, regressions):
    claims = [{"id": "ok", "quote": "Say ok."}]
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok", claim="ok")], claims=claims)
    replies = itertools.chain(["no", "ok"], itertools.repeat("fine"))
    with Server(lambda body: text(next(replies))) as server:
        assert audit(skill, server, "--no-baseline").summary["flaky"] == [1]
        edit(skill, "Say ok.", new)
        result = audit(skill, server, "--no-baseline")
    assert (result.code, result.summary["regressions"]) == (1, regressions)


@pytest.mark.parametrize(("failures", "code"), [(11, 0), (12, 1)])
def test_what_was_only_ever_flaky_must_fail_twelve_times(tmp_path, failures, code):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    replies = iter(["no", "ok", *["no"] * failures, "ok"])
    with Server(lambda body: text(next(replies))) as server:
        assert audit(skill, server, "--no-baseline").summary["flaky"] == [1]
        result = audit(skill, server, "--no-baseline")
    assert (result.code, result.summary["calls"]["trial"]) == (code, 12)


def test_a_damaged_verdict_in_the_cache_is_asked_for_again(audited):
    skill, server = audited
    with closing(sqlite3.connect(skill / "run" / ".cache.sqlite", isolation_level=None)) as cache:
        cache.execute("UPDATE entry SET json = '{}'")
    assert audit(skill, server).summary["calls"] == {"trial": 10, "judge": 2}
