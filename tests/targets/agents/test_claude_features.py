"""Claude Code's sign-ins, subagents and own sandbox, through the real binary."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_audit.errors import AuditError
from agent_audit.records.call import CallError
from agent_programs import in_turn
from agent_trials import (
    KEY,
    MODEL,
    bash,
    make_job,
    make_skill,
    needs_sandbox,
    play,
    read_skill,
    run_trial,
    sent,
    start_agent,
)
from harness import cli, wants, write_skill
from loopback import Server, error, text, tool
from models.test_sign_ins import WAYS

pytestmark = pytest.mark.anyio
CANARY = "canary-that-must-stay-hidden"
OWN = {"AGENT_AUDIT_SANDBOX": "claude"}
needs_socat = pytest.mark.skipif(not shutil.which("socat"), reason="socat is not installed")
TESTS = Path(__file__).parents[2]
EACH_WAY = {row[0]: row for row in reversed(WAYS)}


def audit_offline(*arguments):
    offline = ["bwrap", "--unshare-net", "--dev-bind", "/", "/"]
    command = [*offline, sys.executable, TESTS / "cloud_trial.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(**json.loads(done.stdout))


@needs_sandbox
@pytest.mark.parametrize(("way", "path", "header", "proof"), EACH_WAY.values(), ids=EACH_WAY)
def test_each_sign_in_serves_the_writer_the_judge_and_the_agent_and_no_command(
    tmp_path, way, path, header, proof
):
    skill = write_skill(tmp_path, "Always say ok.", evals=[{"id": 1, "prompt": "Hi"}])
    audit = audit_offline(way, skill)
    summary = json.loads(audit.out)
    assert (summary["runner"], summary["cases"]["passed"], summary["cases"]["errored"]) == ("agent", 1, 0)
    # On Bedrock and Vertex, Claude Code first asks other models for one token, to see if the account has them.
    asked = [request for request in audit.seen if request[-1]["max_tokens"] > 1]
    assert summary["cost_usd"] == pytest.approx(0.003 * len(asked))
    assert {"assertions", "judge", "trial"} <= {purpose for purpose, *_ in asked}
    for _, route, headers, _ in asked:
        # Claude Code sends Foundry's key under the name that Anthropic's own API uses.
        assert route.partition("?")[0] == path and proof in headers.get(header, headers.get("x-api-key"))
    shown = json.dumps([body for *_, body in audit.seen])
    saved = b"".join(file.read_bytes() for file in skill.rglob("*") if file.is_file())
    assert "GIT_EDITOR=true" in shown and "Fatal error" not in audit.err
    assert b"made-up" not in saved + (shown + audit.out + audit.err).encode()


@needs_sandbox
@pytest.mark.parametrize(("way", "remedy"), [("vertex", "gcloud auth"), ("foundry entra", "az login")])
def test_a_refused_token_stops_the_agent_and_names_the_remedy(tmp_path, way, remedy):
    audit = audit_offline(way, write_skill(tmp_path, "Say ok.", evals=[wants("ok")]), "refused")
    assert (audit.code, audit.seen) == (3, [])
    assert "signing in failed" in audit.out and remedy in audit.out


async def test_a_token_that_the_server_repeats_is_not_shown():
    with pytest.raises(CallError, match=r"Not Bearer \[key\]"):
        await run_trial(error(400, "Not Bearer made-up-minted-0123456789"), gateway=False)


@pytest.mark.parametrize(
    ("gateway", "response"),
    [
        (True, error(429, "Monthly spend limit reached")),
        (True, error(400, "You have reached your API usage limits")),
        (False, error(400, "You have reached your API usage limits")),
    ],
)
async def test_a_spent_quota_is_fatal_and_gives_the_servers_reason(response, gateway):
    with Server(response) as server, pytest.raises(CallError) as raised:
        await (await start_agent(server, gateway=gateway)).run(make_job())
    assert raised.value.fault.kind == "quota" and response.text in str(raised.value)


def test_claude_code_keeps_to_the_given_sizes(tmp_path):
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    with Server(replace(tool("Glob", pattern="*"), input_tokens=60_000)) as server:
        flags = ("--base-url", server.url, "--max-tokens", 3000, "--context", 40_000, "--no-baseline")
        result = cli("run", skill, *flags, env={"ANTHROPIC_API_KEY": KEY})
    assert [body["max_tokens"] for body in server.bodies] == [3000]
    assert (result.code, "Prompt is too long" in " ".join(result.out.split())) == (3, True)


def delegate(**more):
    return tool("Agent", description="Help", prompt="Do the work.", subagent_type="general-purpose", **more)


@needs_sandbox
@pytest.mark.parametrize("gateway", [True, False])
async def test_a_subagent_is_confined_captured_and_paid_for(tmp_path, gateway):
    (secret := tmp_path / "secret").write_text(CANARY)
    respond = in_turn(
        delegate(model="opus", run_in_background=True),
        bash(f"echo made > out; cat {secret}"),
        tool("Read", file_path=str(secret)),
        text("The subagent's report."),
        text("All done."),
    )
    answer, server = await run_trial(respond, gateway=gateway)
    assert [(call.name, call.by_subagent, call.failed) for call in answer.tool_calls] == [
        ("Agent", False, False),
        ("Bash", True, True),
        ("Read", True, True),
    ]
    assert "The subagent's report." in answer.tool_calls[0].result
    assert (answer.output, answer.files) == ("All done.", {"out": "made\n"})
    assert answer.usage.cost_usd == pytest.approx(0.015)
    assert {body["model"] for body in server.bodies} == {MODEL} and CANARY not in sent(server)


@pytest.mark.parametrize("gateway", [True, False])
async def test_a_subagent_shares_the_trials_cap(gateway):
    respond = in_turn(delegate(), *[tool("Glob", pattern="*")] * 20)
    answer, server = await run_trial(respond, trial_budget_usd=0.008, gateway=gateway)
    assert (answer.fault.kind, len(server.requests)) == ("limit", 3)


@needs_sandbox
@needs_socat
async def test_claude_codes_own_sandbox_keeps_what_it_promises(tmp_path, scratch_home, monkeypatch):
    monkeypatch.setenv("USERS_TOKEN", CANARY)
    outside = [scratch_home / "diary", tmp_path / "suite"]
    for path in outside:
        path.write_text(CANARY)
    with Server(text("reached")) as other:
        connect = f"(exec 3<>/dev/tcp/127.0.0.1/{other.server_port}) 2>/dev/null && echo open || echo shut"
        moves = (
            bash(f"cat mine $CLAUDE_SKILL_DIR/more {' '.join(map(str, outside))} 2>/dev/null; true"),
            bash(f"echo x > made; echo x > {tmp_path}/new; echo x > $CLAUDE_SKILL_DIR/more"),
            bash("env; cat /proc/[0-9]*/environ | tr '\\0' ' '"),
            bash(connect),
            tool("Bash", command=f"echo x > {tmp_path}/new", dangerouslyDisableSandbox=True),
            bash("ls /var > /dev/null && git --version"),
        )
        with Server(play(read_skill, *moves)) as server:
            agent = await start_agent(server, environ=OWN, hidden=[tmp_path])
            answer = await agent.run(make_job(make_skill(files={"more": ""}), given={"mine": b"seen"}))
    read, wrote, variables, network, _, unpromised = answer.tool_calls
    assert (read.result, wrote.failed, network.result, answer.files) == (
        "seen",
        True,
        "shut",
        {"made": "x\n"},
    )
    assert "GIT_EDITOR=true" in variables.result and "dummy-" not in variables.result
    assert CANARY not in sent(server) and KEY not in sent(server) and not (tmp_path / "new").exists()
    assert not unpromised.failed and "could read the whole disk" in agent.profile.notes[0]


@needs_sandbox
@needs_socat
async def test_nothing_runs_unconfined_when_claude_codes_own_sandbox_is_broken(tmp_path):
    (broken := tmp_path / "socat").write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    environ = OWN | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    answer, _ = await run_trial(play(*[bash(f"touch {tmp_path}/ran")] * 2), environ=environ)
    assert (answer.fault.kind, (tmp_path / "ran").exists()) == ("setup", False)


@needs_sandbox
@needs_socat
def test_an_audit_in_claude_codes_own_sandbox_says_what_it_cannot_promise_or_test(tmp_path):
    checked = {"id": 3, "prompt": "Go.", "assertions": [{"check": {"kind": "command", "value": "true"}}]}
    skill = write_skill(tmp_path, "Say done.", evals=[wants("Done"), wants("Done", 2, setup="true"), checked])
    with Server(play(read_skill, bash("echo $((6 * 7))nd"))) as server:
        flags = ("--base-url", server.url, "--no-baseline", "--json")
        result = cli("run", skill, *flags, env=OWN | {"ANTHROPIC_API_KEY": KEY})
    assert [case["verdict"] for case in result.saved("run.json")["cases"]] == ["passed", *["untestable"] * 2]
    assert "42nd" in sent(server) and len(server.requests) == 3
    assert "could read the whole disk" in Path(result.summary["run_dir"], "report.html").read_text()


@pytest.mark.parametrize(
    ("environ", "words"),
    [({"AGENT_AUDIT_SANDBOX": "none"}, "bubblewrap or claude"), (OWN | {"PATH": ""}, "needs")],
)
async def test_a_sandbox_that_cannot_be_had_is_named(environ, words):
    with Server(text("unused")) as server, pytest.raises(AuditError, match=words):
        await start_agent(server, environ=environ)
