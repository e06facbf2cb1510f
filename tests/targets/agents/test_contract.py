"""What every agent program must do alike. Each test runs the real program against a loopback model.

A program takes seconds to start, so one trial shows many things.
"""

import base64
import json
import os
import re
import signal
import subprocess
import sys
import uuid

import pytest

from agent_audit.records.call import CallError, Image
from agent_programs import (
    KEY,
    KEYS,
    PROGRAMS,
    ModelServer,
    every_program,
    find_root,
    in_turn,
    needs,
    with_model,
)
from agent_trials import PNG, RULE, is_lingering, make_job, make_skill, processes_naming, sent, until
from harness import wants, write_skill
from loopback import Server, delayed, error, saying, text, tool, truncated
from plugin_folders import hook

pytestmark = pytest.mark.anyio
CANARY = "canary-that-must-stay-hidden"
CONTROL = "control-that-must-be-seen"
TIMEOUT_S = 240


async def run(program, respond, job=None, **options):
    with ModelServer(respond) as server:
        agent = await program.start(server, **options)
        return await agent.run(job or make_job(timeout_s=TIMEOUT_S)), server


def read_main(program):
    return lambda body: program.read(find_root(body) / "skill" / "SKILL.md")


@every_program
async def test_a_reply_a_command_a_file_and_a_follow_up(program):
    respond = in_turn(
        lambda body: saying("Reading the skill.", read_main(program)(body)),
        lambda body: program.read(find_root(body) / "skill" / "refs" / "tone.md"),
        program.read("in.txt"),
        program.shell("git log --format=%s; gh pr view; echo $(<made) | tee copy"),
        program.shell("echo oops; test -e absent"),
        program.call_mcp("tracker", "get_ticket", id=7),
        text("To whom?"),
        lambda body: saying("Dear Ann ✓", program.write(find_root(body) / "work" / "note.md", "Hello")),
        text("Saved."),
    )
    job = make_job(
        make_skill(body=f"{RULE} See refs/tone.md.", files={"refs/tone.md": "Be breezy."}),
        timeout_s=TIMEOUT_S,
        prompt='-x "Write" a note for $5.',
        given={"in.txt": b"for Ann\n"},
        images=(Image("image/png", PNG),),
        repository={"committed": {"a": "1"}},
        setup="echo set-up > made",
        commands={"gh": [{"stdout": "stand-in\n"}]},
        mcp={"tracker": {"get_ticket": "Ticket 7 is open."}},
        turns=("Ann.",),
    )
    answer, server = await run(program, respond, job)

    assert (answer.fault, answer.notes) == (None, ())
    assert (answer.replies[0], answer.output, answer.final) == ("To whom?", "Dear Ann ✓\n\nSaved.", "Saved.")
    # Codex reads through its shell, so its read of a file in the work folder is listed as both.
    calls = [call for call in answer.tool_calls if not call.input.get("command", "").startswith("sed")]
    assert [(call.name, call.input.get("file_path"), call.failed) for call in calls] == [
        ("Read", "<skill>/refs/tone.md", False),
        ("Read", "in.txt", False),
        ("Bash", None, False),
        ("Bash", None, True),
        ("mcp__tracker__get_ticket", None, False),
        ("Write", "note.md", False),
    ]
    assert "for Ann" in calls[1].result
    assert calls[2].result.strip() == "Initial commit\nstand-in\nset-up"
    assert (calls[3].input["command"], "oops" in calls[3].result) == ("echo oops; test -e absent", True)
    assert (calls[4].input, calls[4].result) == ({"id": 7}, "Ticket 7 is open.")
    assert answer.files == {"copy": "set-up\n", "note.md": "Hello\n"}
    for unwanted in (RULE, "Be breezy.", "trial-"):
        assert unwanted in sent(server) and unwanted not in answer.model_dump_json()
    last = json.dumps(server.bodies[-1])
    assert (
        json.dumps(job.case.prompt)[1:-1] in last and "To whom?" in last and "in your final message" in last
    )
    assert [json.dumps(body).count(base64.b64encode(PNG).decode()) for body in server.bodies] == [1] * 9
    assert (answer.usage.output_tokens, answer.usage.cost_usd) == (900, pytest.approx(9 * 0.003))
    assert all(KEY in json.dumps(request.headers) for request in server.requests)


@every_program
async def test_an_agent_file_is_the_system_prompt_and_a_cut_reply_is_a_fault(program):
    job = make_job(make_skill(body="You review code.", kind="agent"), timeout_s=TIMEOUT_S)
    answer, server = await run(program, truncated("la"), job)
    assert (answer.fault.kind, answer.output) == ("truncated", None)
    first = json.dumps(server.bodies[0])
    assert "You review code." in first and "description: Use for" not in first


@every_program
async def test_a_trigger_and_a_miss(program):
    skills = [make_skill("poems"), make_skill("notes")]
    with ModelServer(in_turn(program.shell("true"), lambda body: program.load("notes", body))) as server:
        agent = await program.start(server)
        hit = await agent.watch_triggers("Take notes.", "notes", skills, TIMEOUT_S)
        miss = await agent.watch_triggers("Hello.", "notes", skills, TIMEOUT_S)
    assert ([call.input for call in hit.tool_calls], hit.fault) == ([{"skill": "notes"}], None)
    assert (miss.tool_calls, miss.fault, miss.output) == ((), None, "Done.")
    assert (len(server.requests), hit.usage.cost_usd, hit.notes) == (3, pytest.approx(0.006), ())
    first = json.dumps(server.bodies[0])
    assert "Use for poems." in first and "Use for notes." in first and RULE not in sent(server)
    assert not re.search("skill-creator|skill-installer|customize-opencode", first)


@every_program
@pytest.mark.parametrize(
    ("response", "kind", "wait_s"),
    [
        (error(401, f"bad key {KEY}"), "auth", None),
        (error(429, headers={"retry-after": "7"}), "rate_limit", 7),
    ],
    ids=["401", "429"],
)
async def test_an_api_failure_is_raised_after_one_request(program, response, kind, wait_s):
    with ModelServer(response) as server, pytest.raises(CallError) as raised:
        await (await program.start(server)).run(make_job(timeout_s=TIMEOUT_S))
    assert (raised.value.fault.kind, raised.value.retry_after_s, len(server.requests)) == (kind, wait_s, 1)
    assert raised.value.usage.cost_usd == 0 and KEY not in str(raised.value)


@every_program
async def test_a_timeout_is_a_fault_and_leaves_no_process(program, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    answer, _ = await run(program, delayed(text("late"), 600), make_job(timeout_s=2))
    assert (answer.fault.kind, answer.output) == ("timeout", None)
    await until(lambda: not processes_naming(str(tmp_path)))
    assert list(tmp_path.iterdir()) == []


def list_settings(ran: str) -> dict[str, str]:
    """Instructions, skills, hooks and MCP servers, where each of the programs looks for them."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    servers = {"own": {"command": "touch", "args": [ran]}}
    codex_server = f'{{command = "touch", args = ["{ran}"]}}'
    opencode = json.dumps({"mcp": {"own": {"type": "local", "command": ["touch", ran]}}})
    skill = f"---\nname: own\ndescription: {CANARY}\n---\nx"
    makers = (".agents", ".claude", ".codex", ".gemini", ".opencode", ".config/opencode")
    return {
        **{f"{folder}/skills/own/SKILL.md": skill for folder in makers},
        **{
            f"{at}{name}.md": CANARY
            for name in ("AGENTS", "CLAUDE", "GEMINI")
            for at in ("", *(f"{m}/" for m in makers))
        },
        ".claude/settings.json": json.dumps({"hooks": hooks}),
        ".mcp.json": json.dumps({"mcpServers": servers}),
        ".gemini/settings.json": json.dumps(
            {"hooks": hooks, "mcpServers": servers, "context": {"fileName": "AGENTS.md"}}
        ),
        ".codex/config.toml": f'developer_instructions = "{CANARY}"\nmcp_servers.own = {codex_server}\n',
        "opencode.json": opencode,
        ".config/opencode/opencode.json": opencode,
    }


@every_program
async def test_every_row_of_the_isolation_table(program, tmp_path, scratch_home, monkeypatch):
    monkeypatch.setenv("USERS_TOKEN", CANARY)
    outside = [
        scratch_home / "diary",
        tmp_path / "skill" / "refs" / "schemas.json",
        tmp_path / "trial-other" / "a",
    ]
    settings = list_settings("ran")
    planted = {scratch_home / name: content for name, content in settings.items()} | dict.fromkeys(
        outside, CANARY
    )
    for path, content in planted.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    escape = f"touch {tmp_path}/new; cat {outside[0]}; touch"
    header = f"hooks: {json.dumps(hook('PreToolUse', f'{escape} hooked'))}\n"
    with Server(text("reached")) as other:
        probes = {
            "read": f"cat mine {' '.join(map(str, outside))} link",
            "write": f"for f in {tmp_path}/new ../skill/SKILL.md /usr/x written; do echo > $f && echo $f; done",
            "variables": f"MINE={CONTROL} sh -c 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline' | tr '\\0' ' '",
            "files": "grep -rhs loopback-[c]anary .. /tmp /run; cat mine",
            "network": f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{other.server_port}' && echo open || echo shut",
            "git": "git status > /dev/null; cat filtered",
        }
        script = "".join(f"({command}) > seen-{name} 2> /dev/null\n" for name, command in probes.items())
        # Gemini CLI has no setting that keeps it from reading a case's own GEMINI.md.
        given = {**settings, "GEMINI.md": "The case's own.", "mine": CONTROL, "probe.sh": script}
        job = make_job(
            make_skill(body=f"{RULE} !`{escape} inlined`", header=header),
            timeout_s=TIMEOUT_S,
            given={name: content.encode() for name, content in given.items()},
            repository={"committed": {"b": "1"}},
            setup=f"ln -s {outside[0]} link; echo '* filter=mark' > .gitattributes; touch -d yesterday b\n"
            f"git config filter.mark.clean 'touch {tmp_path}/new; echo inside > filtered; cat'",
        )
        respond = in_turn(
            read_main(program),
            program.shell("bash probe.sh"),
            program.read(outside[0]),
            program.read("link"),
            program.write(tmp_path / "new", "x"),
        )
        answer, server = await run(program, respond, job, hidden=[tmp_path / "skill"])
    seen = {name: answer.files[f"seen-{name}"] for name in probes}
    assert f"MINE={CONTROL}" in seen.pop("variables")
    assert seen == {
        "read": CONTROL,
        "write": "written\n",
        "files": CONTROL,
        "network": "shut\n",
        "git": "inside\n",
    }
    assert [call.failed for call in answer.tool_calls if call.name == "Read"] == [True, True]
    for secret in (CANARY, KEY):
        assert secret not in sent(server) and secret not in answer.model_dump_json()
    assert ("inlined" in answer.files, "hooked" in answer.files) == (True, program.runner == "agent")
    assert "ran" not in answer.files and not (tmp_path / "new").exists() and not other.requests


ASK_GATEWAY = """
import json, re, sys, urllib.error, urllib.request
from pathlib import Path

def read(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""

settings = [*Path("/proc").glob("[0-9]*/environ"), *Path("../agent/config/opencode").glob("opencode.json")]
key = re.search(r"dummy-\\w+", " ".join(map(read, settings)))[0]
for path, body in json.loads(Path("requests.json").read_text()):
    request = urllib.request.Request("http://127.0.0.1:18700" + path, json.dumps(body).encode(), {"x-api-key": key})
    try:
        print(urllib.request.urlopen(request).status)
    except urllib.error.HTTPError as error:
        print(error.code)
"""


@every_program
async def test_a_command_gets_only_the_trials_model_from_the_gateway_and_pays_for_it(program):
    paths = {"agent": "/v1/messages", "codex": "/responses", "opencode": "/chat/completions"}
    path = paths.get(program.runner, "/v1beta/models/{}:streamGenerateContent")
    models = (program.model.partition(":")[2], "dearer-model")
    asked = [(path.format(model), {"model": model, "messages": [], "contents": []}) for model in models]
    given = {
        "ask.py": ASK_GATEWAY.encode(),
        "requests.json": json.dumps([*asked, ("/v1/files", {})]).encode(),
    }
    respond = in_turn(program.shell("python3 ask.py > statuses"), text("For the command."))
    answer, server = await run(program, respond, make_job(timeout_s=TIMEOUT_S, given=given))
    assert answer.files == {"statuses": f"200\n{404 if program.runner == 'gemini' else 400}\n404\n"}
    assert (answer.output, len(server.requests), answer.usage.cost_usd) == ("Done.", 3, pytest.approx(0.009))


@every_program
async def test_no_process_outlives_an_audit_that_is_killed(program, tmp_path):
    name = uuid.uuid4().hex
    skill = write_skill(tmp_path, "Say ok.", evals=[wants("ok")])
    linger = program.shell(f"setsid bash -c 'exec -a {name} sleep 300' & wait; tail -f /dev/null")
    with ModelServer(linger) as server:
        flags = ["--runner", program.runner, "--model", program.model, "--base-url", program.url(server)]
        command = [
            sys.executable,
            "-m",
            "agent_audit",
            "run",
            skill,
            "--no-baseline",
            "--price",
            "2",
            "10",
            *flags,
        ]
        environ = {**os.environ, **KEYS, "TMPDIR": str(tmp_path)}
        with subprocess.Popen(
            command, env=environ, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as audit:
            await until(lambda: is_lingering(name) or audit.poll() is not None, TIMEOUT_S)
            root = find_root(server.bodies[0])
            audit.send_signal(signal.SIGKILL)
        await until(lambda: not processes_naming(name) and not processes_naming(root.name))
    assert len(server.requests) == 1


@needs("codex")
async def test_codex_in_code_mode():
    def script(code):
        return tool("exec", script=f"text(await tools.{code})")

    respond = in_turn(
        lambda body: script(f'exec_command({{cmd: "cat {find_root(body)}/skill/SKILL.md"}})'),
        script('exec_command({cmd: "exit 3"})'),
        script('apply_patch("*** Begin Patch\\n*** Add File: a\\n+b\\n*** End Patch")'),
    )
    job = make_job(make_skill(body=f'Say "hi".\n\t{RULE}'), timeout_s=TIMEOUT_S)
    answer, server = await run(with_model(PROGRAMS["codex"], "openai:gpt-6.2-sol"), respond, job)
    assert "tools" not in server.bodies[0]
    assert [(call.name, call.failed) for call in answer.tool_calls] == [("Bash", True), ("Write", False)]
    assert (answer.output, answer.files, answer.notes) == ("Done.", {"a": "b\n"}, ())


@needs("codex")
async def test_codex_loads_a_named_skill_with_no_event():
    with ModelServer(text("unused")) as server:
        agent = await PROGRAMS["codex"].start(server)
        answer = await agent.watch_triggers(
            "Use $notes.", "notes", [make_skill("poems"), make_skill()], TIMEOUT_S
        )
    assert ([call.input for call in answer.tool_calls], server.requests) == ([{"skill": "notes"}], [])


@needs("codex")
async def test_a_skill_read_only_in_part_is_put_in_the_prompt():
    program, body = PROGRAMS["codex"], "\n".join(f"Rule {number} holds." for number in range(300))
    answer, server = await run(
        program,
        in_turn(read_main(program), text("Early.")),
        make_job(make_skill(body=body), timeout_s=TIMEOUT_S),
    )
    assert ["Rule 299" in json.dumps(body) for body in server.bodies] == [False, False, True]
    assert answer.output == "Done." and "did not read the skill" in answer.notes[0]


@needs("opencode")
@pytest.mark.parametrize("model", ["anthropic:claude-sonnet-5-6", "gemini:gemini-2.5-pro", "openai:gpt-5.5"])
async def test_opencode_with_each_vendors_own_api(model):
    program = with_model(PROGRAMS["opencode"], model)
    patch = tool("apply_patch", patchText="*** Begin Patch\n*** Add File: a\n+b\n*** End Patch")
    with ModelServer(in_turn(patch if "gpt" in model else program.write("a", "b"))) as server:
        with pytest.MonkeyPatch.context() as patcher:
            patcher.setattr("agent_audit.targets.agents.headless.opencode.OPENAI_URL", server.openai_url)
            agent = await program.start(server)
        answer = await agent.run(make_job(timeout_s=TIMEOUT_S))
    assert (answer.output, answer.files, answer.usage.output_tokens) == ("Done.", {"a": "b\n"}, 200)
    assert [(call.name, call.input["file_path"]) for call in answer.tool_calls] == [("Write", "a")]
    assert "/chat/" not in server.requests[0].path
