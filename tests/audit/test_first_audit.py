"""From a bare skill to a stored suite and a verdict."""

import json
import threading

import jsonschema
import pytest

import agent_audit
from harness import (
    ROOT,
    audit,
    calls,
    cli,
    copy_ticket,
    follow,
    load_suite,
    prompt_of,
    save_suite,
    scripted,
    system_of,
    verdicts,
    via,
    wants,
    write_skill,
)
from loopback import Server, error, text

STYLES = {"formal", "casual", "direct", "indirect", "single-step", "multi-step"}


def texts(case):
    return [assertion["text"] for assertion in case["assertions"]]


def case_for(skill, claim):
    return next(case for case in load_suite(skill)["evals"] if case["claim"] == claim)


def test_a_bare_skill_gets_claims_cases_assertions_and_a_verdict(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        result = audit(skill, server)
    suite, lines = load_suite(skill), (skill / "SKILL.md").read_text().split("\n")
    assert result.code == 0
    assert result.summary["cases"] | {"total": 5, "passed": 5} == result.summary["cases"]
    assert result.summary["coverage"]["claims_tested"] == len(suite["claims"]) == 6
    assert all(claim["quote"] in lines[claim["line"] - 1] for claim in suite["claims"])
    assert [case["id"] for case in suite["evals"]] == [1, 2, 3, 4, 5]
    assert {axis for case in suite["evals"][:3] for axis in case["style"].split(", ")} == STYLES
    assert all(3 <= len(case["assertions"]) <= 5 for case in suite["evals"])
    assert case_for(skill, "refund")["assertions"][0]["check"]["value"] == "14 working days"
    assert not any("14" in words for words in texts(case_for(skill, "brake")))
    assert "rule" in suite["$assertions_doc"]
    assert result.summary["assertions"]["provisional"] == result.summary["assertions"]["total"]
    for step in (
        "Generated 5 test cases",
        "5 of 5 evals returned output",
        "Wrote 15 assertions across 5 evals",
    ):
        assert step in result.err
    assert (skill / "run" / ".gitignore").read_text() == "*\n"


def test_output_is_saved_verbatim_with_tokens_time_and_cost(tmp_path):
    reply = "  ok\r\n\tvery \x1b[31m odd ✓  \n"
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    with Server(text(reply, input_tokens=700, output_tokens=300)) as server:
        (entry,) = audit(skill, server, "--price", 1, 10).evals
    assert entry["actual_output"] == reply
    assert entry["timing"]["total_tokens"] == 1000
    assert entry["cost_usd"] == pytest.approx(0.0037)
    assert (entry["verdict"], entry["assertions"][0]["evidence"]) == ("pass", 'found "ok"')


def test_saved_files_fit_the_published_schemas(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted(trial=lambda s, p: "" if "brake" in p else follow(s, p))) as server:
        audit(skill, server)
        cli("accept", skill)
    run = skill / "run" / "run-1"
    files = {
        "suite": "../../refs/schemas.json",
        "accepted": "../../refs/accepted.json",
        "evals": "evals-1.json",
    }
    for name, file in (files | {"summary": "summary.json", "run": "run.json"}).items():
        schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())
        jsonschema.validate(json.loads((run / file).read_text()), schema)


def test_assertions_are_written_only_after_both_arms_have_answered(tmp_path):
    with Server(scripted()) as server:
        audit(copy_ticket(tmp_path), server)
    trials = calls(server, "trial")
    assert sorted(bool(system_of(body)) for body in trials) == [False] * 5 + [True] * 5
    for body in calls(server, "assertions"):
        assert "<sample>\nHello from Lumen Bikes," in prompt_of(body)
        assert "<reply-without-the-skill>\nThanks for writing." in prompt_of(body)
    assert all(body["temperature"] > 0 for body in trials)


@pytest.mark.parametrize("limit", [3, 8])
def test_trials_run_concurrently_up_to_the_limit(tmp_path, limit):
    together = threading.Barrier(limit, timeout=20)
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok", n) for n in range(1, 25)])
    with Server(lambda body: (together.wait(), text("ok"))[1]) as server:
        result = audit(skill, server, "--concurrency", limit, "--no-baseline")
    assert server.peak == limit
    assert [entry["id"] for entry in result.evals] == list(range(1, 25))


def test_a_rule_that_the_first_reply_breaks_is_found(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted(trial=lambda s, p: follow(s, p).replace("14 working days", "a while"))) as server:
        result = audit(skill, server)
    broken = [
        (claim["id"], claim["line"]) for claim in result.summary["claims"] if claim["status"] == "broken"
    ]
    assert (result.code, broken, result.summary["regressions"]) == (1, [("refund", 10)], [])
    # The trial that chose the assertion is not one of the four that confirm it.
    assert sum("refund" in prompt_of(body) and bool(system_of(body)) for body in calls(server, "trial")) == 5


def test_an_unfair_failing_assertion_is_dropped_with_its_reason(tmp_path):
    skill = copy_ticket(tmp_path)
    unfair = {"rule": "refund", "text": "It apologises twice", "check": "judge", "value": ""}
    respond = scripted(
        assertions=lambda s, p: {"assertions": [unfair] if "test refund" in p else []},
        judge=lambda s, p: verdicts(p, lambda assertion, work: "apologises" not in assertion),
        vet=lambda s, p: {"rule_applies": True, "assertion_fair": False},
    )
    with Server(respond) as server:
        assert audit(skill, server).code == 0
    assert "It apologises twice" not in texts(case_for(skill, "refund"))
    reasons = {entry["text"]: entry["reason"] for entry in load_suite(skill)["dropped"]}
    assert reasons["It apologises twice"] == "it asks for more than its rule does"


def test_vague_and_copied_assertions_are_left_out(tmp_path):
    skill = copy_ticket(tmp_path)
    proposed = [
        {"rule": "refund", "text": "The response is helpful", "check": "judge", "value": ""},
        {
            "rule": "refund",
            "text": "Says Thanks for writing",
            "check": "contains",
            "value": "Thanks for writing",
        },
        {"rule": "refund", "text": "Mentions refunds", "check": "contains", "value": "refunds take"},
    ]
    with Server(scripted(assertions=lambda s, p: {"assertions": proposed * ("test refund" in p)})) as server:
        audit(skill, server)
    kept = texts(case_for(skill, "refund"))
    assert [entry["text"] in kept for entry in proposed] == [False, False, True]


def test_a_persons_assertion_rules_are_obeyed(tmp_path):
    skill = copy_ticket(tmp_path)
    doc = {"rule": "Write exactly 2 assertions per case.", "must_be": "In French."}
    save_suite(skill, {"$assertions_doc": doc, "evals": []})
    written = [
        {"rule": "expected", "text": f"Fait {word}", "check": "judge", "value": ""}
        for word in ("xx", "yy", "zz")
    ]
    with Server(scripted(assertions=lambda s, p: {"assertions": written})) as server:
        audit(skill, server)
    suite = load_suite(skill)
    assert suite["$assertions_doc"] == doc
    assert all(texts(case) == ["Fait xx", "Fait yy"] for case in suite["evals"])
    assert all(
        "In French." in prompt_of(body) for body in calls(server, "assertions") + calls(server, "case")
    )


def test_a_case_that_gives_away_the_answer_is_written_again(tmp_path):
    skill, usual = copy_ticket(tmp_path), scripted().parts["case"]

    def leak(system, prompt):
        first_try = "Rule: If the customer asks" in prompt and "must not contain" not in prompt
        return (
            {"message": "Is a refund 14 working days?", "expected": ""}
            if first_try
            else usual(system, prompt)
        )

    with Server(scripted(case=leak)) as server:
        audit(skill, server)
    assert case_for(skill, "refund")["prompt"] == "I want a refund for my bike"


def test_claims_in_reference_files_keep_their_file_and_line(tmp_path):
    skill = write_skill(tmp_path, "Follow style.md.")
    (skill / "style.md").write_text("# Style\n\n- Never offer a discount.\n")
    with Server(scripted()) as server:
        claims = audit(skill, server).summary["claims"]
    assert ("discount", "style.md", 3) in [(claim["id"], claim["file"], claim["line"]) for claim in claims]
    assert any("Never offer a discount." in system_of(body) for body in calls(server, "trial"))


def test_template_placeholders_are_replaced_and_other_keys_kept(tmp_path):
    skill = copy_ticket(tmp_path)
    blank = {
        "id": 1,
        "prompt": "<a realistic prompt>",
        "assertions": [{"text": "<a fact>"}],
        "verdict": "pass | fail",
    }
    save_suite(skill, {"skill_name": "<name>", "_examples": {"a": 1}, "evals": [blank]})
    with Server(scripted()) as server:
        assert audit(skill, server).summary["cases"]["passed"] == 5
    suite = load_suite(skill)
    assert (suite["skill_name"], suite["_examples"], len(suite["evals"])) == ("ticket-reply", {"a": 1}, 5)
    assert "<a " not in json.dumps(suite) + json.dumps(server.bodies)


def test_a_silent_case_gets_the_null_record_and_real_assertions_next_time(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(
        scripted(trial=lambda s, p: error(400, "no thanks") if "brake" in p else follow(s, p))
    ) as server:
        first = audit(skill, server)
    entry = next(entry for entry in first.evals if entry["claim"] == "brake")
    placeholder = {
        "text": "eval did not return output",
        "passed": False,
        "evidence": "actual_output is null",
        "human_review": False,
    }
    assert (entry["actual_output"], entry["timing"], entry["assertions"]) == (None, None, [placeholder])
    assert case_for(skill, "brake")["assertions"] == [placeholder]
    assert (first.code, first.summary["cases"]["errored"], first.summary["cases"]["passed"]) == (3, 1, 4)
    assert f"⚠ eval-{entry['id']} returned no output — continuing." in first.err
    assert "no thanks" in first.err
    with Server(scripted()) as server:
        assert audit(skill, server).code == 0
    assert (len(calls(server, "assertions")), len(calls(server, "case"))) == (1, 0)
    real = case_for(skill, "brake")["assertions"]
    assert len(real) == 3
    with Server(text("")) as server:
        assert audit(skill, server).summary["cases"]["errored"] == 5
    assert case_for(skill, "brake")["assertions"] == real


def test_a_skill_with_no_testable_claim_gets_questions(tmp_path):
    skill = write_skill(tmp_path, "Have a think about their garden.")
    nothing = {"claims": [], "input": "nothing", "asks_first": False, "questions": ["Which plants?"]}
    with Server(scripted(claims=lambda s, p: nothing)) as server:
        result = cli("run", skill, *via(server))
    assert (result.code, len(server.requests)) == (3, 1)
    assert "Which plants?" in result.out
    assert not (skill / "refs").exists()


def test_a_writer_that_fails_leaves_no_suite(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(text("Sure! Here you go.")) as server:
        result = audit(skill, server)
    assert result.code == 3
    assert "did not answer in the JSON" in result.summary["stopped"]
    assert not (skill / "refs").exists()


def test_no_grade_stops_after_the_assertions(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        result = audit(skill, server, "--no-grade", "--run-dir", skill / "run" / "run-7")
    assert (result.code, result.summary["cases"]["pending"]) == (0, 5)
    assert {a["passed"] for entry in result.saved("evals-7.json") for a in entry["assertions"]} == {None}
    assert {entry["verdict"] for entry in result.evals} == {None}


def test_comprehensive_writes_twelve_cases_and_runs_three_fresh_trials_an_arm(tmp_path):
    skill = copy_ticket(tmp_path)
    with Server(scripted()) as server:
        summary = audit(skill, server, "--mode", "comprehensive", "--mutants", "none").summary
    assert {case["claim"] for case in load_suite(skill)["evals"]} == {
        claim["id"] for claim in summary["claims"]
    }
    assert (summary["cases"]["total"], summary["calls"]["trial"]) == (12, 12 * 2 * (1 + 3))
    assert (summary["lift"]["verdict"], summary["assertions"]["provisional"]) == ("helps", 0)
    assert summary["reliability"] == {"k": 3, "rate": 1.0, "cases": 12}


def test_the_mock_is_labelled_and_the_python_api_gives_the_summary(tmp_path):
    skill = copy_ticket(tmp_path)
    summary = agent_audit.run(skill, agent_audit.Options(model="mock"))
    assert (summary.exit_code, summary.cases.total, "mock" in summary.labels) == (0, 5, True)
    assert "[mock]" in cli("run", skill, "--model", "mock").out
    assert "[mock]" in (skill / "run" / "run-1" / "evals-1.json").read_text()


@pytest.mark.anyio
async def test_the_async_api_raises_on_bad_input(tmp_path):
    with pytest.raises(agent_audit.AuditError, match=r"SKILL\.md"):
        await agent_audit.run_async(tmp_path, agent_audit.Options(model="mock"))
