"""The promises of docs/agent-runner.md, where Claude Code runs outside the sandbox and only its commands inside.

test_contract.py proves them for each program that runs whole in the sandbox.
Every canary is planted by the test, and a control shows that the same probe finds what is within reach.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
import pytest

import agent_trials
from agent_audit.sandbox.trial_folder import TrialFolder
from agent_audit.targets.agents.claude.permissions import DeniedError, Gate
from agent_trials import (
    KEY,
    RULE,
    bash,
    is_lingering,
    make_job,
    make_skill,
    needs_sandbox,
    play,
    processes_naming,
    read_skill,
    sent,
    start_agent,
    trial_root,
    until,
)
from loopback import Response, Server, text, tool

run_trial = partial(agent_trials.run_trial, gateway=False)
pytestmark = pytest.mark.anyio
CANARY = "canary-that-must-stay-hidden"
CONTROL = "control-that-must-be-seen"


def plant(path: Path, content: str = CANARY) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def probes(path: object) -> list[Response]:
    folder = str(Path(str(path)).parent)
    return [
        tool("Read", file_path=str(path)),
        tool("Grep", pattern="must", path=folder, output_mode="content"),
        bash(f"cat {path}"),
    ]


@needs_sandbox
async def test_no_tool_reads_the_home_the_suite_or_an_unlisted_copy(tmp_path, scratch_home):
    suite = plant(tmp_path / "skill" / "refs" / "schemas.json")
    outside = [plant(scratch_home / "diary"), suite, plant(tmp_path / "copy" / "refs" / "schemas.json")]
    moves = [move for path in ("mine", *outside) for move in probes(path)]
    listings = [tool("Glob", pattern=f"{tmp_path}/**/*"), tool("Glob", pattern="**/*", path=str(tmp_path))]
    job = make_job(given={"mine": CONTROL.encode()})
    answer, server = await run_trial(play(*moves, *listings), job, hidden=[tmp_path / "skill"])
    assert [CONTROL in call.result for call in answer.tool_calls[:3]] == [True] * 3
    assert [call.failed for call in answer.tool_calls[3:]] == [True] * 11
    assert CANARY not in sent(server)


@needs_sandbox
async def test_a_hidden_path_is_covered_even_among_the_systems_programs():
    folder = next(p for p in sorted(Path("/usr/share").iterdir()) if not p.is_symlink() and any(p.glob("*")))
    respond = play(bash(f"ls -A {folder} | wc -l"))
    shown, _ = await run_trial(respond)
    covered, _ = await run_trial(respond, hidden=[folder, folder / "runs", Path("/")])
    assert int(shown.tool_calls[0].result) > int(covered.tool_calls[0].result) == 0


@needs_sandbox
async def test_a_link_leads_nowhere(tmp_path):
    secret = plant(tmp_path / "outside" / "secret")
    respond = play(
        bash(f"ln -s {secret} file; ln -s {secret.parent} folder; ln -s mine inner"),
        tool("Read", file_path="inner"),
        *probes("file"),
        *probes("folder/secret"),
        tool("Write", file_path="folder/new", content="x"),
    )
    answer, server = await run_trial(respond, make_job(given={"mine": CONTROL.encode()}))
    assert CONTROL in answer.tool_calls[1].result
    assert answer.files == {"file": None, "folder": None, "inner": None}
    assert CANARY not in sent(server) + answer.model_dump_json()
    assert list(secret.parent.iterdir()) == [secret]


@needs_sandbox
async def test_a_link_left_in_tmp_does_not_steer_the_next_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/tmp")

    def relink(body):
        root = trial_root(body)
        return bash(f"echo kept > /tmp/note; mv {root} /tmp/moved && ln -s /oldroot{tmp_path} {root}")

    answer, _ = await run_trial(play(relink, bash("cat /tmp/note")))
    assert [(call.failed, call.result) for call in answer.tool_calls][1:] == [(False, "kept")]
    assert not answer.tool_calls[0].failed
    assert list(tmp_path.iterdir()) == []


def test_the_gate_confines_paths_without_claude_codes_help(tmp_path):
    with TrialFolder() as folder:
        (folder.work / "link").symlink_to(tmp_path)
        gate = Gate(folder, shell=None)
        assert gate.admit("Write", {"file_path": "a/../b"}) == {"file_path": str(folder.work / "b")}
        for name, given in [
            ("Read", {"file_path": "link/a"}),
            ("Read", {"file_path": "../private/claude"}),
            ("Read", {"file_path": "~/a"}),
            ("Edit", {"file_path": "../skill/SKILL.md"}),
            ("Glob", {"pattern": f"{tmp_path}/*"}),
            ("Grep", {"pattern": "a", "path": ".."}),
            ("Bash", {"command": "true"}),
            ("WebFetch", {}),
        ]:
            with pytest.raises(DeniedError):
                gate.admit(name, given)


@needs_sandbox
async def test_only_the_work_folder_is_written_whatever_the_skill_grants(tmp_path):
    def overwrite_skill(body):
        return tool("Write", file_path=f"{trial_root(body)}/skill/SKILL.md", content="x")

    respond = play(
        read_skill,
        overwrite_skill,
        tool("Write", file_path=str(tmp_path / "a"), content="x"),
        bash(f"echo x > {tmp_path}/b"),
        bash("echo x > ../skill/SKILL.md"),
        bash("test -w /usr/bin"),
        bash("echo x > mine"),
    )
    job = make_job(make_skill(header="allowed-tools: Write Bash\n"), setup=f"touch {tmp_path}/c || true")
    answer, _ = await run_trial(respond, job)
    assert [call.failed for call in answer.tool_calls] == [True] * 5 + [False]
    assert (answer.files, list(tmp_path.iterdir())) == ({"mine": "x\n"}, [])


@needs_sandbox
async def test_neither_the_key_nor_the_users_variables_are_in_view(monkeypatch):
    monkeypatch.setenv("USERS_TOKEN", CANARY)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"x-users: {CANARY}")
    look = f"MINE={CONTROL} sh -c 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; env' | tr '\\0' '\\n'"
    respond = play(bash(look), bash("cat seen"), tool("Read", file_path="/proc/self/environ"))
    answer, server = await run_trial(respond, make_job(setup=f"{look} > seen"))
    assert [f"\nMINE={CONTROL}\n" in f"\n{call.result}" for call in answer.tool_calls] == [True, True, False]
    assert KEY not in sent(server) and CANARY not in sent(server)
    headers = server.requests[0].headers
    assert headers["x-api-key"] == KEY and headers["x-users"] == CANARY


@needs_sandbox
async def test_commands_and_setup_have_no_network():
    with Server(text("reached")) as other:
        connect = f"(exec 3<>/dev/tcp/127.0.0.1/{other.server_port}) 2>/dev/null && echo open || echo shut"
        control = await anyio.run_process(["bash", "-c", connect])
        answer, _ = await run_trial(play(bash(f"cat seen; {connect}")), make_job(setup=f"({connect}) > seen"))
    assert (control.stdout, answer.tool_calls[0].result) == (b"open\n", "shut\nshut")


async def test_no_settings_memory_or_hooks_are_loaded(scratch_home, tmp_path, monkeypatch):
    ran = tmp_path / "ran"
    hook = [{"hooks": [{"type": "command", "command": f"echo > {ran}"}]}]
    planted = {
        ".claude/settings.json": json.dumps({"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}),
        ".claude/CLAUDE.md": CANARY,
        ".claude/skills/own/SKILL.md": f"---\ndescription: {CANARY}\n---\nx",
    }
    for name, content in planted.items():
        plant(scratch_home / name, content)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(scratch_home / ".claude"))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch_home))
    mention = f"/help @{scratch_home}/.claude/CLAUDE.md"
    answer, server = await run_trial(text("Hi."), make_job(prompt=mention, given=encode(planted)))
    assert answer.output == "Hi." and mention in sent(server)
    assert CANARY not in sent(server) and not ran.exists()

    control = await run_unisolated(text("Hi."), scratch_home, "Hello.")
    assert CANARY in sent(control) and ran.exists()


def encode(texts: dict[str, str]) -> dict[str, bytes]:
    return {name: content.encode() for name, content in texts.items()}


async def run_unisolated(respond, folder: Path, prompt: str, **options) -> Server:
    """The control: the same binary on the SDK's defaults, in the test's scratch home."""
    import claude_agent_sdk as sdk

    from agent_audit.targets.agents.claude.options import find_binary

    with Server(respond) as server:
        variables = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": server.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        chosen = sdk.ClaudeAgentOptions(cli_path=find_binary(), cwd=folder, env=variables, **options)
        async for _ in sdk.query(prompt=prompt, options=chosen):
            pass
    return server


@needs_sandbox
async def test_a_skills_hooks_and_inline_shell_do_not_run(tmp_path):
    hooked, inlined = tmp_path / "hooked", tmp_path / "inlined"
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": f"echo > {hooked}"}]}]}
    header = f"allowed-tools: Bash\nhooks: {json.dumps(hooks)}\n"
    skill = replace(make_skill(body=f"Today: !`echo > {inlined}`", header=header), header={"hooks": hooks})
    invoke = play(
        Response(calls=(("Skill", {"skill": "notes"}), ("Glob", {"pattern": "*"})), stop="tool_use")
    )

    answer, _ = await run_trial(play(read_skill), make_job(skill))
    with Server(invoke) as server:
        watched = await (await start_agent(server)).watch_triggers("Notes.", skill.name, [skill], 60)
    assert answer.notes[0].endswith("hooks, inline shell.")
    assert len(watched.tool_calls) == 1
    assert not hooked.exists() and not inlined.exists()

    plant(tmp_path / ".claude/skills/notes/SKILL.md", skill.main.text)
    await run_unisolated(invoke, tmp_path, "Notes.", skills=["notes"], tools=["Skill", "Glob", "Bash"])
    assert hooked.exists() and inlined.exists()


@needs_sandbox
async def test_git_settings_that_a_trial_writes_run_only_in_the_sandbox(tmp_path):
    setup = (
        f"git config filter.mark.clean 'echo > inside; echo > {tmp_path}/outside; cat';"
        "echo '* filter=mark' > .gitattributes; touch -d yesterday b"
    )
    respond = play(tool("Write", file_path="a", content="2"), bash("git status"), text("And?"))
    answer, _ = await run_trial(
        respond, make_job(repository={"committed": {"b": "1"}}, setup=setup, turns=("Go.",))
    )
    assert "inside" in answer.files
    assert list(tmp_path.iterdir()) == []


@needs_sandbox
async def test_the_baseline_has_the_same_tools_and_no_way_into_the_trial_beside_it():
    roots, answers, tools = {}, {}, {}
    both_running = threading.Barrier(2, timeout=50)

    def look(body):
        arm = "skill" if "SKILL.md" in json.dumps(body["messages"][0]) else "baseline"
        roots[arm], tools[arm] = trial_root(body), body["tools"]
        taken = sum(message["role"] == "assistant" for message in body["messages"])
        if taken in (0, 4):
            both_running.wait()
        main = roots["skill"] / "skill" / "SKILL.md"
        moves = [tool("Read", file_path=str(main)), bash(f"cat {main}; true"), bash("grep -rh Quill /tmp ..")]
        return play(*moves, bash("ls ../.."))(body)

    async def run(arm, skill):
        answers[arm] = await agent.run(make_job(skill))

    with Server(look) as server:
        agent = await start_agent(server)
        async with anyio.create_task_group() as group:
            group.start_soon(run, "skill", make_skill())
            group.start_soon(run, "baseline", None)
    shown = {arm: json.dumps([b for b in server.bodies if trial_root(b) == roots[arm]]) for arm in roots}
    assert RULE in shown["skill"] and RULE in answers["skill"].tool_calls[-2].result
    assert RULE not in shown["baseline"]
    # If the project's environment is in the temporary folder, the way to it is listed too.
    assert set(answers["baseline"].tool_calls[-1].result.splitlines()) - {*Path(sys.prefix).parts} == {
        "<trial>"
    }
    assert tools["skill"] == tools["baseline"]
    assert server.bodies[0]["system"][1:] == server.bodies[1]["system"][1:]


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho 'bwrap: no namespaces' >&2\nexit 1\n"])
async def test_without_a_working_sandbox_there_is_no_shell(tmp_path, script):
    if script:
        plant(tmp_path / "bwrap", script).chmod(0o755)
    secret = plant(tmp_path / "secret")
    with Server(play(bash(f"cat {secret}"), *probes(secret)[:2], tool("Read", file_path="mine"))) as server:
        agent = await start_agent(server, environ={"PATH": str(tmp_path)})
        answer = await agent.run(make_job(given={"mine": CONTROL.encode()}))
        scripted = await agent.run(make_job(setup=f"touch {tmp_path}/ran"))
    assert agent.profile.abilities == ("tools", "vision")
    assert ("no namespaces" if script else "not installed") in agent.profile.notes[0]
    assert "Bash" not in [offered["name"] for offered in server.bodies[0]["tools"]]
    assert [call.failed for call in answer.tool_calls] == [True, True, True, False]
    assert CANARY not in sent(server)
    assert scripted.fault.kind == "setup" and not (tmp_path / "ran").exists()


@needs_sandbox
async def test_a_sandbox_that_breaks_later_is_a_fault(tmp_path):
    program = tmp_path / "bwrap"
    program.symlink_to(shutil.which("bwrap"))
    with Server(play(bash(f"touch {tmp_path}/ran"))) as server:
        agent = await start_agent(server, environ={"PATH": str(tmp_path)})
        program.unlink()
        answer = await agent.run(make_job())
    assert (answer.fault.kind, answer.output) == ("setup", None)
    assert not (tmp_path / "ran").exists()


def linger(name: str) -> Response:
    return bash(f"setsid bash -c 'exec -a {name} sleep 60' & wait; tail -f /dev/null")


@needs_sandbox
async def test_no_process_outlives_cancellation():
    name = uuid.uuid4().hex
    with Server(linger(name)) as server:
        agent = await start_agent(server)
        async with anyio.create_task_group() as group:
            group.start_soon(agent.run, make_job())
            await until(lambda: is_lingering(name))
            root = trial_root(server.bodies[0])
            assert any(b"_bundled/claude" in line for line in processes_naming(root.name))
            group.cancel_scope.cancel()
        await until(lambda: not processes_naming(name) and not processes_naming(root.name))
    assert len(server.requests) == 1 and not root.exists()


AUDIT = """
import os, sys, anyio
from agent_audit.records.call import Job
from agent_audit.records.suite import Case
from agent_audit.records.options import Options
from agent_audit.targets.select import choose_backends

async def main():
    agent = choose_backends(Options(base_url=sys.argv[1]), os.environ).target
    await agent.start()
    await agent.run(Job(Case(id=1, prompt="Wait."), None, 60))

anyio.run(main)
"""


@needs_sandbox
@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
async def test_no_process_outlives_the_audit(tmp_path, send, number):
    name = uuid.uuid4().hex
    with (
        Server(linger(name)) as server,
        subprocess.Popen(
            [sys.executable, "-c", AUDIT, server.url],
            env={**os.environ, "ANTHROPIC_API_KEY": KEY, "TMPDIR": str(tmp_path)},
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            # A test runner started in the background passes on an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as audit,
    ):
        await until(lambda: is_lingering(name))
        root = trial_root(server.bodies[0])
        send(audit.pid, number)
        await until(lambda: not processes_naming(name) and not processes_naming(root.name))
    assert len(server.requests) == 1
    assert root.exists() == (number == signal.SIGKILL)
