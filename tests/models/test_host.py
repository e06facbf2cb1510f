"""`--model host`: the command waits, a scripted agent answers, and the same command goes on."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import agent_audit
from agent_audit import Options
from agent_audit.errors import WaitingError
from agent_audit.replay import Replay
from harness import (
    cli,
    copy_ticket,
    edit,
    follow,
    load_suite,
    purpose_of,
    scripted,
    verdicts,
    via,
    wants,
    write_skill,
)
from host_agent import WAITING, Host, read_request
from loopback import Server
from patch_server import serve, write_fruit

HOST = ("--model", "host")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def step(skill, *flags):
    return cli("run", skill, *HOST, "--json", *flags)


def host_with(**parts):
    return Host(scripted(**parts))


def purposes(waiting):
    return Counter(purpose_of(read_request(one["text"])) for one in waiting)


def one_case(folder, **fields):
    return write_skill(folder, "Say hello.", evals=[wants("hello", **fields)])


def twenty_rules(folder):
    """Each rule is for the judge, which takes more rounds than a check."""
    return write_skill(folder, "\n".join(f"- Mention topic{'x' * n} kindly." for n in range(1, 21)))


def judged(system, prompt):
    rules = dict.fromkeys(re.findall(r"mention-topicx+", prompt))
    return {
        "assertions": [
            {"rule": one, "text": f"Is kind about {one}", "check": "judge", "value": ""} for one in rules
        ]
    }


@pytest.mark.parametrize("holds", [True, False])
def test_a_first_audit_of_twenty_rules_takes_at_most_seven_rounds(tmp_path, holds):
    host = host_with(assertions=judged, judge=lambda _, prompt: verdicts(prompt, lambda *_: holds))
    result = host.finish("run", twenty_rules(tmp_path), *HOST)
    assert (result.code, result.summary["coverage"]["claims_found"]) == (0 if holds else 1, 20)
    assert len(host.rounds) <= 7 and purposes(host.asked)["judge"] >= 5
    assert (
        len({one["request"] for one in host.asked})
        == len(host.asked)
        == sum(result.summary["calls"].values())
    )


def test_a_rerun_that_passes_takes_at_most_two_rounds_of_fresh_answers(tmp_path):
    skill, host = twenty_rules(tmp_path), host_with(assertions=judged)
    host.finish("run", skill, *HOST)
    host.respond.parts["trial"] = lambda *_: "Another reply."
    foreseen = step(skill, "--dry-run").summary
    result = host.finish("run", skill, *HOST)
    assert [purposes(one) for one in host.rounds] == [{"trial": 5}, {"judge": 5}]
    assert (foreseen["rounds"], foreseen["requests"], foreseen["subagents"]) == (2, 10, 6)
    assert (result.code, {one["actual_output"] for one in result.evals}) == (0, {"Another reply."})
    assert Path(result.summary["run_dir"]).name == "run-2"


def test_it_writes_the_suite_that_any_other_model_would(tmp_path):
    hosted, served = copy_ticket(tmp_path / "a"), copy_ticket(tmp_path / "b")
    Host().finish("run", hosted, *HOST)
    with Server(scripted()) as server:
        cli("run", served, *via(server))
    found = [
        [(case["prompt"], case["assertions"]) for case in load_suite(one)["evals"]]
        for one in (hosted, served)
    ]
    assert found[0] == found[1] != []


def test_no_limit_holds_a_request_back_and_each_repeat_has_its_own_answer(tmp_path):
    skill = write_skill(
        tmp_path, "Say hello.", evals=[wants("hello", n, prompt="same") for n in range(1, 71)]
    )
    replies = iter(range(1000))
    host = host_with(trial=lambda *_: f"hello {next(replies)}")
    result = host.finish(
        "run", skill, *HOST, "--concurrency", 1, "--repeat", 2, "--no-baseline", "--timeout", 0.001
    )
    trials = [trial for case in result.saved("run.json")["cases"] for trial in case["trials"]]
    assert [len(one) for one in host.rounds] == [140]
    assert len({trial["answer"]["output"] for trial in trials}) == 140


def test_a_trial_sees_its_conversation_and_nothing_of_the_suite(tmp_path):
    skill, host = one_case(tmp_path, turns=["and then?"]), host_with(trial=lambda *_: "hello there")
    assert host.finish("run", skill, *HOST).code == 0
    with_skill = [one for one in host.asked if "Say hello." in one["text"]]
    assert [len(one) for one in host.rounds] == [2, 2] and len(with_skill) == 2
    assert re.search(r"(?s)request 1.*<your-earlier-reply>\nhello there.*and then\?", with_skill[1]["text"])
    for one in host.asked:
        assert one["role"] == "trial" and one["answer"] in one["text"] and "Says hello" not in one["text"]
        assert not Path(one["request"]).is_relative_to(skill)


def test_nothing_is_saved_while_it_waits_and_nothing_is_left_behind(tmp_path):
    skill, host = copy_ticket(tmp_path), Host()
    while (result := step(skill)).code == WAITING:
        assert not (skill / "refs").exists() and not list(skill.glob("run/run-*"))
        assert [path.name for path in skill.glob("run/*") if not path.name.startswith(".host-")] == []
        host.answer(result)
        assert len(list(tmp_path.glob(".agent-audit-host-*/*.request.txt"))) == len(host.rounds[-1])
        assert step(skill, "--dry-run").code == 0
    assert [one[0]["role"] for one in host.rounds][:4] == ["writer", "writer", "trial", "writer"]
    assert host.rounds[-1][0]["role"] == "judge" and "Generated 5 test cases" in result.err
    assert not list(tmp_path.rglob("*host-*")) and (skill / "run/.cache.sqlite").exists()


def test_the_hand_off_of_agent_audit_test_takes_three_steps_and_prints_their_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(skill := copy_ticket(tmp_path))
    places = ("--run-dir", skill / "run/run-3", "--suite", skill / "refs/schemas.json")
    result = (host := Host()).finish("run", ".", *HOST, *places, "--no-grade")
    for count in ("Generated 5 test cases", "5 of 5 evals returned output", "assertions across 5 evals"):
        assert count in result.err
    assert [one["timing"] for one in result.evals] == [None] * 5
    assert not any(Path(one["request"]).is_relative_to(skill) for one in host.asked)


def test_the_result_says_what_is_unknown(tmp_path):
    skill = one_case(tmp_path)
    cli("run", skill, "--mock")
    summary = host_with(trial=lambda *_: "hello").finish("run", skill, *HOST, "--budget", 0).summary
    assert {"host", "not-comparable"} <= set(summary["labels"]) and summary["cost_usd"] is None
    assert re.search("no sandbox.*unknown.*baseline may have known", " ".join(summary["notes"]))


def test_a_case_that_needs_tools_names_the_command_that_tests_it(tmp_path):
    result = cli("run", one_case(tmp_path, needs=["shell"]), *HOST)
    assert result.code == 3 and "agent-audit run notes --model anthropic:" in result.out


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        (None, "no answer file"),
        (b" \n", "empty"),
        ("hello".encode("utf-16"), "not UTF-8"),
        (b"x" * 2_000_001, "over"),
    ],
    ids=["missing", "empty", "utf-16", "huge"],
)
@pytest.mark.parametrize("mended", [True, False])
def test_a_bad_answer_is_asked_for_once_more_and_is_then_an_error(tmp_path, written, reason, mended):
    skill = one_case(tmp_path)
    for content in (written, b"\xef\xbb\xbfhello\r\nyou\r\n" if mended else written):
        (one,) = step(skill, "--no-baseline").summary["waiting"]
        request = Path(one["request"]).read_text(encoding="utf-8")
        if content is not None:
            Path(one["answer"]).write_bytes(content)
    assert reason in one["again"] and one["again"] in request
    result = step(skill, "--no-baseline")
    assert (result.code, result.evals[0]["actual_output"]) == ((0, "hello\nyou") if mended else (3, None))


def test_malformed_json_is_asked_for_again_with_the_reason(tmp_path):
    host = host_with(claims=lambda *_: {"claims": "none"})
    result = host.finish("run", copy_ticket(tmp_path), *HOST)
    assert result.code == 3 and len(host.asked) == 2
    assert "fits the schema (claims: " in host.asked[1]["text"] and "asked twice" in result.summary["stopped"]


def test_an_edit_while_it_waits_starts_it_again(tmp_path):
    skill, host = copy_ticket(tmp_path), Host()
    for _ in range(3):
        host.answer(step(skill))
    edit(skill, "14 working days", "30 working days")
    again = step(skill)
    assert "starts again" in again.err
    host.answer(again)
    result = host.finish("run", skill, *HOST)
    assert result.code == 0 and "14 working" not in json.dumps(result.evals)


def test_answers_outlive_their_folder(tmp_path):
    skill, host = copy_ticket(tmp_path), Host()
    host.answer(step(skill))
    shutil.rmtree(Path(step(skill).summary["waiting"][0]["request"]).parent)
    assert host.finish("run", skill, *HOST).code == 0
    assert purposes(host.rounds[0]) == {"case": 5} and not any("again" in one for one in host.asked)


@pytest.mark.parametrize("killed", range(1, 6))
def test_a_kill_before_a_round_is_taken_back_loses_no_answer(tmp_path, monkeypatch, killed):
    skill, host = copy_ticket(tmp_path), Host()
    for _ in range(killed - 1):
        host.answer(step(skill))

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Replay, "take_back", die)
        assert step(skill).code == 130
    earlier = host.asked
    result = host.finish("run", skill, *HOST)
    asked = purposes([*earlier, *host.asked])
    assert (result.code, asked["claims"], asked["case"], asked["trial"], asked["assertions"]) == (
        0,
        1,
        5,
        10,
        5,
    )
    assert result.summary["assertions"]["provisional"] == result.summary["assertions"]["total"]


def test_a_skill_that_finishes_early_is_saved_once(tmp_path):
    copy_ticket(tmp_path / "skills")
    quick, host = one_case(tmp_path / "skills"), host_with(trial=lambda *given: follow(*given) + "\nhello")
    host.finish("run", tmp_path / "skills", *HOST, "--no-grade")
    assert len(host.rounds) > 1 and [one.name for one in quick.glob("run/run-*")] == ["run-1"]


def test_a_model_beside_the_host_is_called_once_for_each_question(tmp_path):
    with Server(scripted()) as server:
        host, flags = Host(), ("--writer", "openai:fake", "--base-url", server.openai_url)
        result = host.finish("run", copy_ticket(tmp_path), *HOST, *flags)
    assert result.code == 0 and [set(purposes(one)) for one in host.rounds] == [{"trial"}, {"judge"}]
    assert len(server.requests) == 11


def test_an_edit_is_caught_and_accepted(tmp_path):
    skill, host = copy_ticket(tmp_path), Host()
    host.finish("run", skill, *HOST)
    edit(skill, "14 working days", "30 working days")
    assert host.finish("run", skill, *HOST).code == 1
    assert host.finish("accept", skill).code == 0
    assert host.finish("run", skill, *HOST).code == 0


def test_a_fix_is_proved_and_applied(tmp_path):
    skill, host = write_fruit(tmp_path), Host(serve())
    assert host.finish("run", skill, *HOST).code == 1
    result = host.finish("fix", skill, "--apply")
    assert result.code == 0 and "host" in result.summary["labels"]
    assert "Never forget apples." in (skill / "SKILL.md").read_text()
    assert [one.name for one in skill.glob("run/fix-*")] == ["fix-1"]


def test_a_trim_is_proved(tmp_path):
    skill = write_fruit(tmp_path)
    host = Host(serve(trial=lambda system, _: "nothing" if "Omit" in system else "apples pears"))
    host.finish("run", skill, *HOST)
    result = host.finish("trim", skill)
    assert result.code == 0 and result.summary["tokens_added"] < 0


def test_the_python_api_raises_what_it_waits_for(tmp_path):
    skill, options = one_case(tmp_path), Options(model="host")
    with pytest.raises(WaitingError) as raised:
        agent_audit.run(skill, options)
    for one in raised.value.waiting:
        one.answer.write_text("hello")
    assert agent_audit.run(skill, options).verdict == "passed"


def test_a_file_that_a_person_changed_meanwhile_is_not_taken_back(tmp_path):
    replay, files = Replay(str), [tmp_path / "ours", tmp_path / "theirs"]
    for path in files:
        path.write_text("old")
        with replay.note_write(path):
            path.write_text("new")
    files[1].write_text("a person's")
    replay.take_back(Path.write_bytes)
    assert [path.read_text() for path in files] == ["old", "a person's"]
