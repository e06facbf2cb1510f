"""Faults say nothing about a skill, and no crash loses a paid result."""

import json
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agent_audit.store.suite import read_suite
from harness import (
    audit,
    calls,
    copy_ticket,
    follow,
    load_suite,
    prompt_of,
    scripted,
    via,
    wants,
    write_skill,
)
from loopback import Response, Server, cut, delayed, dropped, error, text, truncated

KEY = "sk-canary-0123456789"
# Runs the command, and kills it with no warning just before or after its Nth write or reply.
KILLER = """
import os, signal, sys
import agent_audit.cli.audits
from agent_audit.cli.main import main

def count(event, arguments):
    global left
    if event in ("os.rename", "os.mkdir", "sqlite3.connect") or (event == "open" and str(arguments[1])[0] in "xa"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    point, *arguments = line.rstrip().split("\\t")
    if os.fork() == 0:
        left = int(point)
        os.dup2(2, 1)
        sys.addaudithook(count)
        main(arguments)
    print(os.wait()[1], flush=True)
"""
# A rerun differs in where it is, how long it took and which calls it had to make.
RESULTS = (
    "verdict",
    "exit_code",
    "cases",
    "assertions",
    "regressions",
    "flaky",
    "claims",
    "coverage",
    "actions",
)


def results(summary):
    """Advice names the skill's folder, which differs between copies."""
    folder = summary["run_dir"].rpartition("/run/")[0]
    return json.loads(json.dumps({key: summary[key] for key in RESULTS}).replace(folder, "SKILL"))


def start(skill, server, *flags):
    command = [sys.executable, "-m", "agent_audit", "run", skill, *via(server), "--json", *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def saved_trials(skill):
    journals = skill.glob("run/run-*/trials.jsonl")
    return [json.loads(line) for journal in journals for line in journal.read_text().splitlines()]


def breaks_refunds(system, prompt):
    return follow(system, prompt).replace("14 working days", "a while")


@pytest.mark.parametrize(
    ("response", "reason", "requests"),
    [
        (error(401, f"bad key {KEY}"), "Check the API key", 1),
        (error(404), "Check the model's name", 1),
        (error(307, headers={"location": "/v1/chat/completions"}), "Redirects are refused", 1),
        (error(429, headers={"retry-after": "600"}), "HTTP 429", 1),
        (truncated("ok but"), "cut at the limit", 2),
        (text(" \n"), "empty", 2),
        (delayed(text("ok"), 60), "Raise --timeout", 2),
        (Response(raw=b"x" * 5 * 2**20), "was cut off", 2),
    ],
)
def test_a_fault_is_an_error_and_never_a_verdict(tmp_path, response, reason, requests):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok", 1), wants("ok", 2)])
    flags = ("--no-baseline", "--concurrency", 1, "--timeout", 2 if response.delay_s else 60)
    with Server(response) as server:
        result = audit(skill, server, *flags, env={"OPENAI_API_KEY": KEY})
    assert (result.code, result.summary["cases"]["errored"], len(server.requests)) == (3, 2, requests)
    assert reason in result.evals[1]["reason"]
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in path.read_bytes() for path in skill.rglob("*") if path.is_file())


def test_a_server_that_refuses_a_parameter_is_asked_another_way(tmp_path):
    def respond(body):
        if "max_tokens" in body:
            return error(400, "Use max_completion_tokens instead")
        if "response_format" in body:
            return error(400, "response_format is not supported")
        verdict = {"verdicts": [{"n": 1, "quote": "ok", "reason": "", "holds": True}]}
        return text(json.dumps(verdict) if "JSON Schema" in str(body["messages"]) else "ok")

    skill = write_skill(tmp_path, "Say ok.", evals=[{"prompt": "hi", "assertions": ["Says ok"]}])
    with Server(respond) as server:
        assert audit(skill, server).code == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_third_of_calls_failing_changes_no_verdict(tmp_path, seed):
    healthy, dice = scripted(trial=breaks_refunds), random.Random(seed)
    faults = [error(429, headers={"retry-after": "0"}), error(500), dropped(), cut("Hello")]
    with Server(healthy) as server:
        clean = audit(copy_ticket(tmp_path / "clean"), server)
    with Server(lambda body: dice.choice(faults) if dice.random() < 0.3 else healthy(body)) as rough_server:
        rough = audit(copy_ticket(tmp_path / "rough"), rough_server)
    expected = {entry["claim"]: entry["status"] for entry in clean.evals}
    assert set(expected.values()) == {"passed", "failed"} and len(rough_server.requests) > len(
        server.requests
    )
    assert all(entry["status"] in (expected[entry["claim"]], "errored") for entry in rough.evals)
    assert len(rough.evals) == len(expected) or rough.summary["stopped"]


def test_killed_at_fifty_points_a_run_resumes_to_the_same_summary(tmp_path):
    killer = subprocess.Popen(
        [sys.executable, "-c", KILLER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def kill_at(point, skill):
        print(point, "run", skill, *via(server), sep="\t", file=killer.stdin, flush=True)
        return int(killer.stdout.readline()) == signal.SIGKILL

    with killer, Server(scripted(trial=breaks_refunds)) as server:
        expected = audit(copy_ticket(tmp_path / "whole"), server).summary
        trials = len(calls(server, "trial"))
        for point in random.Random(0).sample(range(1, 56), 50):
            skill = copy_ticket(tmp_path / str(point))
            assert kill_at(point, skill), point
            for path in skill.rglob("*.json"):
                json.loads(path.read_text(encoding="utf-8"))
            saved = len(saved_trials(skill))
            # A request of the killed run may still be on its way, so only those with this key are counted.
            server.requests.clear()
            resumed = audit(skill, server, "--resume", env={"OPENAI_API_KEY": KEY}).summary
            server.requests[:] = [
                one for one in server.requests if KEY in one.headers.get("authorization", "")
            ]
            assert results(resumed) == results(expected), point
            assert (len(calls(server, "trial")), resumed["run_dir"][-5:]) == (trials - saved, "run-1"), point


def test_ctrl_c_keeps_finished_trials(tmp_path):
    skill, stuck = (
        write_skill(tmp_path, "Say ok.", evals=[wants("ok", n) for n in (1, 2, 3)]),
        threading.Event(),
    )

    def respond(body):
        if prompt_of(body) == "request 3" and not stuck.is_set():
            stuck.set()
            return delayed(text("ok"), 60)
        return text("ok")

    with Server(respond) as server:
        process = start(skill, server, "--no-baseline", "--concurrency", "1")
        assert stuck.wait(60)
        process.send_signal(signal.SIGINT)
        complaint = process.communicate()[1]
        assert (process.returncode, "--resume" in complaint, "Traceback" in complaint) == (130, True, False)
        assert audit(skill, server, "--no-baseline", "--resume").summary["calls"] == {"trial": 1}


def test_a_run_that_lost_its_server_is_finished_by_resume(tmp_path):
    skill, broken = write_skill(tmp_path, "Say ok.", evals=[wants("ok", n) for n in (1, 2)]), {"request 2"}
    with Server(lambda body: error(400) if prompt_of(body) in broken else text("ok")) as server:
        assert audit(skill, server, "--no-baseline").code == 3
        broken.clear()
        resumed = audit(skill, server, "--no-baseline", "--resume")
    assert (resumed.code, resumed.summary["calls"], resumed.summary["usage"]["output_tokens"]) == (
        0,
        {"trial": 1},
        200,
    )


@pytest.mark.parametrize("room", [600, 2500, 5000, 14000])
def test_a_full_disk_damages_nothing(tmp_path, room):
    skill = copy_ticket(tmp_path)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    with Server(scripted()) as server:
        command = [sys.executable, "-Bc", f"{limit}; import agent_audit.__main__", "run", skill, *via(server)]
        full = subprocess.run(command, capture_output=True, text=True)
        assert (full.returncode, "cannot be written" in full.stderr, "Traceback" in full.stderr) == (
            3,
            True,
            False,
        )
        for path in skill.rglob("*.json"):
            json.loads(path.read_text(encoding="utf-8"))
        assert audit(skill, server, "--resume").summary["cases"]["passed"] == 5


def test_two_audits_at_once_get_their_own_runs_and_share_one_suite(tmp_path):
    skill, both, usual = copy_ticket(tmp_path), threading.Barrier(2, timeout=60), scripted().parts["claims"]
    with Server(scripted(claims=lambda s, p: (both.wait(), usual(s, p))[1])) as server:
        summaries = [
            json.loads(process.communicate()[0]) for process in [start(skill, server), start(skill, server)]
        ]
    assert sorted(Path(summary["run_dir"]).name for summary in summaries) == ["run-1", "run-2"]
    assert [summary["cases"]["passed"] for summary in summaries] == [5, 5]
    assert [len(case["assertions"]) >= 3 for case in load_suite(skill)["evals"]] == [True] * 5


def test_a_persons_edit_during_a_run_is_kept(tmp_path):
    skill, once = copy_ticket(tmp_path), threading.Lock()

    def trial(system, prompt):
        with once:
            if "owner" not in (suite := load_suite(skill)):
                suite["evals"][0]["assertions"] = [{"text": "Mine", "human_review": True}]
                (skill / "refs" / "schemas.json").write_text(json.dumps(suite | {"owner": "me"}))
        return follow(system, prompt)

    with Server(scripted(trial=trial)) as server:
        audit(skill, server)
    suite = load_suite(skill)
    assert (suite["owner"], suite["evals"][0]["assertions"]) == (
        "me",
        [{"text": "Mine", "human_review": True}],
    )
    assert len(suite["evals"][1]["assertions"]) >= 3


@pytest.mark.parametrize(
    ("key", "hint"),
    [("mcpServers", 'Did you mean "mcp"?'), ("max_turns", 'inside the case\'s "user"')],
)
def test_a_key_that_would_have_no_effect_is_named(tmp_path, key, hint):
    skill = write_skill(tmp_path, "Say `hi`.", evals=[wants("hi", **{key: 3})])
    (note,) = read_suite(skill / "refs" / "schemas.json").notes
    assert key in note and hint in note
