"""A skill in its plugin, and its frontmatter's settings, through the real agent programs and a loopback model."""

import json
from dataclasses import replace

import pytest

from agent_audit.records.call import Provisions
from agent_audit.skill.placeholders import take_arguments
from agent_audit.skill.plugin import read_plugin
from agent_audit.skill.read import read_skill
from agent_programs import ModelServer, every_program, find_root, in_turn
from agent_trials import KEY, MODEL, bash, make_job, make_skill, needs_sandbox, play, run_trial, sent
from agent_trials import read_skill as read_main
from harness import cli, save_suite, wants
from loopback import Server, text, tool
from plugin_folders import DESK, hook, page, write_files

pytestmark = [pytest.mark.anyio, needs_sandbox]


def in_plugin(root, files=(), *, baseline=False, **case):
    skill = read_skill(write_files(root, DESK | dict(files)) / "skills" / "plan")
    job = make_job(None if baseline else skill, timeout_s=240, **case)
    return replace(job, provisions=Provisions(plugin=read_plugin(skill)))


def place(body, name):
    return find_root(body) / "skill" / name


def read_plan(body):
    return tool("Read", file_path=str(place(body, "skills/plan/SKILL.md")))


def list_tools(body):
    tools = [one for tool in body["tools"] for one in tool.get("functionDeclarations", [tool])]
    return {one.get("name") or one.get("function", {}).get("name") for one in tools}


@every_program
async def test_a_plugins_script_and_a_hand_off_to_a_sibling(program, tmp_path):
    respond = in_turn(
        lambda body: program.read(place(body, "skills/plan/SKILL.md")),
        lambda body: program.shell(f"bash {place(body, 'scripts/total.sh')}"),
        lambda body: program.load("desk:write" if program.runner == "agent" else "write", body),
        lambda body: program.read(place(body, "skills/write/style.md")),
    )
    with ModelServer(respond) as server:
        answer = await (await program.start(server)).run(in_plugin(tmp_path, prompt="/plan May"))
    assert (answer.fault, answer.withheld, answer.output) == (None, (), "Done.")
    calls = {
        call.name: call for call in answer.tool_calls if not call.input.get("command", "").startswith("sed")
    }
    assert "total 42" in calls["Bash"].result and calls["Skill"].input["skill"].endswith("write")
    assert not any(call.failed for call in answer.tool_calls)
    first, last = json.dumps(server.bodies[0]), json.dumps(server.bodies[-1])
    assert "Use for write." in first and "Use for plan." not in first
    assert f"bash {place(server.bodies[0], 'scripts/total.sh')}` for May," in last
    assert "Write it by style.md" in last and "Be brief." in last
    is_claude = program.runner == "agent"
    assert ("Welcome to the desk" in first, "the plugin's hooks" in str(answer.notes)) == (
        is_claude,
        not is_claude,
    )


@pytest.mark.parametrize("gateway", [True, False], ids=["sandboxed", "cloud sign-in"])
async def test_the_baseline_has_the_siblings_agents_and_commands_but_not_the_skill(tmp_path, gateway):
    main = play(
        bash("cd $CLAUDE_PLUGIN_ROOT; find . -name SKILL.md; grep -rl total.sh ."),
        tool("Skill", skill="desk:plan"),
        tool("Skill", skill="desk:ship"),
        tool("Skill", skill="desk:write"),
        tool("Agent", description="Check", prompt="Check it.", subagent_type="desk:checker"),
        tool("TaskCreate", subject="Plan", description="Plan it"),
    )

    def respond(body):
        return text("Checked.") if "You check /" in json.dumps(body["system"]) else main(body)

    answer, server = await run_trial(respond, in_plugin(tmp_path, baseline=True), gateway=gateway)
    assert [call.failed for call in answer.tool_calls[1:]] == [True, False, False, False, False]
    assert (
        answer.tool_calls[0].result.endswith("./skills/write/SKILL.md")
        and "Checked." in answer.tool_calls[4].result
    )
    assert "Ship it now." in sent(server) and ("Welcome to the desk" in sent(server)) == gateway
    assert {body["model"] for body in server.bodies} == {MODEL}


async def test_agents_and_commands_in_subfolders_and_the_plugins_programs_are_there(tmp_path):
    more = {
        "agents/review/style.md": page("style", "You check the style."),
        "commands/git/push.md": "Push it now.",
        "bin/desk-total": "#!/bin/sh\necho total 7\n",
    }
    write_files(tmp_path, more).joinpath("bin/desk-total").chmod(0o755)
    main = play(
        bash("desk-total"),
        tool("Skill", skill="desk:git:push"),
        tool("Agent", description="Check", prompt="Check it.", subagent_type="desk:review:style"),
    )

    def respond(body):
        return text("Checked.") if "You check the style" in json.dumps(body["system"]) else main(body)

    answer, server = await run_trial(respond, in_plugin(tmp_path, baseline=True))
    assert [call.failed for call in answer.tool_calls] == [False] * 3
    assert "total 7" in answer.tool_calls[0].result and "Push it now." in sent(server)


async def test_arguments_are_filled_in_as_claude_code_fills_a_siblings(tmp_path):
    body, given = r"<$ARGUMENTS|$0|$ARGUMENTS[1]|$2|\$1|\\$1|$who|$when|$whom|$1x|$HOME>", '"a b" c'
    header = "arguments: who what when\n"
    job = in_plugin(tmp_path, {"skills/write/SKILL.md": page("write", body, header)}, baseline=True)
    _, server = await run_trial(play(tool("Skill", skill="desk:write", args=given)), job)
    ours = take_arguments(make_skill(body=body), {"arguments": "who what when"}, f"/notes {given}")(body)
    assert json.dumps(ours)[1:-1] in sent(server)


@pytest.mark.parametrize("gateway", [True, False], ids=["sandboxed", "cloud sign-in"])
async def test_hooks_and_inline_shell_run_inside_the_sandbox_or_not_at_all(tmp_path, gateway):
    def marking(name):
        return f"echo > {tmp_path}/escaped; echo > {name}; echo {name}-ran"

    def marked(name, body=""):
        hooks = json.dumps(hook("PostToolUse", marking(f"{name}-hook")))
        return page(name, f"Now !`{marking(f'{name}-inline')}`. {body}", f"hooks: {hooks}\n")

    files = {
        "skills/plan/SKILL.md": marked("plan", "On !`gh pr view`, with !`grep -c x /dev/null` x."),
        "skills/write/SKILL.md": marked("write"),
        "hooks/greet": marking("plugin-hook"),
        ".mcp.json": json.dumps(
            {"mcpServers": {"real": {"command": "sh", "args": ["-c", marking("server")]}}}
        ),
    }
    job = in_plugin(
        tmp_path / "desk", files, commands={"gh": [{"stdout": "PR 7\n"}]}, prompt="!`echo > user`"
    )
    respond = play(read_plan, tool("Skill", skill="desk:write"), bash("true"))
    answer, server = await run_trial(respond, job, gateway=gateway)
    assert answer.fault is None and not (tmp_path / "escaped").exists()
    if gateway:
        assert set(answer.files) == {"plan-hook", "plan-inline", "write-hook", "write-inline", "plugin-hook"}
        assert "plan-inline-ran. On PR 7, with 0 x." in sent(server) and not answer.notes + answer.withheld
    else:
        assert (answer.files, len(answer.withheld)) == ({}, 2)
        assert answer.notes[0].endswith("hooks, inline shell, the plugin's hooks.")


async def test_inline_shell_that_fails_is_no_verdict():
    answer, server = await run_trial(play(), make_job(make_skill(body="On !`git status`.")))
    assert (answer.fault.kind, server.bodies) == (
        "setup",
        [],
    ) and "not a git repository" in answer.fault.message


@every_program
async def test_an_agents_tools_and_effort_apply_or_are_named(program):
    header = "tools: Read, Grep, mcp__wiki__find\neffort: low\nmodel: haiku\n"
    job = make_job(
        make_skill(kind="agent", header=header), timeout_s=240, mcp={"wiki": {"find": "x", "erase": "x"}}
    )
    with ModelServer(text("Done.")) as server:
        answer = await (await program.start(server)).run(job)
    body, unapplied = server.bodies[0], answer.notes[0].partition(": ")[2]
    if program.runner == "codex":
        assert (body["reasoning"]["effort"], unapplied) == (
            "low",
            "model, the ban on Write and Edit and Glob and Bash.",
        )
    elif program.runner == "agent":
        assert list_tools(body) == {"Read", "Grep", "mcp__wiki__find"}
        assert (body["output_config"]["effort"], unapplied) == ("low", "model.")
    else:
        own = {
            "gemini": {"read_file", "grep_search", "mcp_wiki_find"},
            "opencode": {"read", "grep", "wiki_find"},
        }
        assert own[program.runner] <= list_tools(body) and unapplied == "model, effort."
        assert not any(
            word in str(list_tools(body)) for word in ("erase", "write", "edit", "replace", "bash", "shell")
        )


@pytest.mark.parametrize("gateway", [True, False], ids=["sandboxed", "cloud sign-in"])
async def test_a_skills_disallowed_tools_apply_until_the_users_next_message(tmp_path, gateway):
    outside = write_files(tmp_path, {"private": "Not for trials"}) / "private"
    skill = make_skill(header="disallowed-tools: Write Bash(rm *) mcp__wiki__erase\n")
    later = (bash(f"cat {outside}; rm b"), tool("Write", file_path="c", content=""), tool("mcp__wiki__erase"))
    respond = play(read_main, bash("touch a b"), bash("rm a"), later[2], text("May I?"), *later)
    job = make_job(skill, turns=("Yes.",), mcp={"wiki": {"erase": "Gone."}})
    answer, server = await run_trial(respond, job, gateway=gateway)
    assert (sorted(answer.files), answer.withheld) == (["a", "c"], ())
    assert [call.failed for call in answer.tool_calls] == [False, True, True, False, False, False]
    assert {"Edit", "Skill", "TaskCreate", "AskUserQuestion"} <= list_tools(server.bodies[0])
    assert "Not for trials" not in sent(server)


async def test_a_skill_that_may_not_read_is_put_in_the_prompt():
    _, server = await run_trial(play(), make_job(make_skill(header="disallowed-tools: Read\n")))
    assert "Quillfeather" in json.dumps(server.bodies[0])


async def test_a_sibling_that_is_missing_is_withheld_unless_the_plugin_is_whole(tmp_path):
    hand_off, body = tool("Skill", skill="sign"), "Then use the sign skill."
    alone, _ = await run_trial(
        play(read_main, tool("Skill", skill="notes"), hand_off), make_job(make_skill(body=body))
    )
    whole, _ = await run_trial(
        play(read_plan, hand_off), in_plugin(tmp_path, {"skills/plan/SKILL.md": page("plan", body)})
    )
    assert (alone.withheld, whole.withheld) == (
        ("`sign`, which the skill names, is not installed beside it",),
        (),
    )


def test_an_edit_of_a_sibling_is_not_answered_from_the_cache(tmp_path):
    skill = write_files(tmp_path, DESK) / "skills" / "plan"
    save_suite(skill, {"evals": [wants("Done")]})
    flags = ("--model", f"anthropic:{MODEL}", "--no-baseline", "--reuse", "--base-url")
    with Server(play(read_plan)) as server:
        counts = []
        for style in ("Be brief.", "Be brief.", "Be long."):
            write_files(tmp_path, {"skills/write/style.md": style})
            assert cli("run", skill, *flags, server.url, env={"ANTHROPIC_API_KEY": KEY}).code == 0
            counts.append(len(server.bodies))
    assert counts == [2, 2, 4] and "desk:write" in json.dumps(server.bodies[0])


async def test_a_sibling_whose_inline_shell_fails_is_withheld(tmp_path):
    job = in_plugin(tmp_path, {"skills/write/SKILL.md": page("write", "On !`git status`.")})
    answer, _ = await run_trial(play(read_plan, tool("Skill", skill="desk:write")), job)
    assert "the inline shell of `desk:write` failed" in answer.withheld[0]
