"""A trial has what real use has, or says what it lacked, and then its failures are not the skill's."""

import json
from dataclasses import replace

import pytest

from agent_audit.records.call import Provisions
from agent_audit.records.trial import ToolCall
from agent_audit.skill.plugin import read_plugin
from agent_audit.skill.read import read_skill
from agent_audit.targets.agents.lacks import list_lacks
from agent_trials import KEY, MODEL, bash, make_job, make_skill, needs_sandbox, play, run_trial, sent
from agent_trials import read_skill as read_main
from harness import cli, purpose_of, scripted, verdicts, write_skill
from loopback import Server, text, tool
from plugin_folders import DESK, hook, page, write_files

OFFLINE = "curl: (6) Could not resolve host: rates.example"


@pytest.mark.parametrize(
    ("name", "result", "case", "lack"),
    [
        ("Bash", OFFLINE, {}, "needed the network"),
        ("Bash", OFFLINE, {"given": {"ci.log": OFFLINE.encode()}}, None),
        ("Bash", OFFLINE, {"commands": {"curl": [{"stdout": OFFLINE}]}}, None),
        ("Bash", "touch: /usr/x: Read-only file system", {}, None),
        ("Bash", "Traceback: KeyError", {}, None),
        ("Write", "/tmp/a is outside .; --restricted confines the file tools", {}, "kept to its work folder"),
        ("WebFetch", "No such tool", {}, "called WebFetch"),
        ("mcp__wiki__find", "No such tool", {}, "called mcp__wiki__find"),
        ("mcp__wiki__find", "No such tool", {"mcp": {"wiki": {}}}, None),
        ("mcp__wiki__invented", "No such tool", {}, None),
    ],
)
def test_a_failed_call_shows_a_lack_only_if_the_harness_caused_it(name, result, case, lack):
    job = make_job(make_skill(body="Use `find` of the wiki."), **case)
    found = list(list_lacks(job, [ToolCall(name=name, input={}, result=result, failed=True)], ["WebFetch"]))
    assert [lack in clause for clause in found] == [True] * bool(lack)


@needs_sandbox
@pytest.mark.anyio
async def test_file_tools_reach_what_commands_do(tmp_path):
    respond = play(
        read_main,
        tool("Write", file_path=f"{tmp_path}/body.md", content="Body"),
        bash(f"cp {tmp_path}/body.md ~/kept.md"),
        tool("Read", file_path="~/kept.md"),
        bash("touch $CLAUDE_SKILL_DIR/log.md"),
    )
    answer, _ = await run_trial(respond, make_job(make_skill()))
    assert "Body" in answer.tool_calls[2].result and not (tmp_path / "body.md").exists()
    assert ["read-only" in clause for clause in answer.withheld] == [True] and "lacked" in answer.notes[0]


@needs_sandbox
@pytest.mark.anyio
async def test_an_agent_gets_its_skills_and_the_plugins_programs_or_the_lack_is_named(tmp_path):
    hooks = hook("PreToolUse", "absent-linter") | hook("Stop", "$CLAUDE_PROJECT_DIR/.claude/hooks/end.sh")
    body = "Run ${CLAUDE_PLUGIN_ROOT}/bin/tally for ${user_config.team}."
    files = {
        "agents/checker.md": page("checker", body, "skills: write, sign\n"),
        "bin/tally": "#!/bin/sh\necho tallied\n",
        "hooks/hooks.json": json.dumps({"hooks": hooks}),
    }
    (write_files(tmp_path, DESK | files) / "bin" / "tally").chmod(0o755)
    agent = read_skill(tmp_path / "agents" / "checker.md")
    job = replace(make_job(agent), provisions=Provisions(plugin=read_plugin(agent)))
    answer, server = await run_trial(play(bash("tally")), job)
    assert answer.tool_calls[0].result == "tallied" and "Write it by style.md" in sent(server)
    named = ("absent-linter", ".claude/hooks/end.sh", "`sign`", "user_config")
    assert [word in clause for word, clause in zip(named, answer.withheld, strict=True)] == [True] * 4


@needs_sandbox
def test_only_what_a_lack_explains_is_excused(tmp_path):
    checks = {
        "Saves the rates": {"kind": "file_written", "value": "rates.csv"},
        "Fetches": {"kind": "tool_used", "value": "WebFetch"},
        "Files it": {"kind": "tool_used", "value": "post"},
        "Never says sorry": {"kind": "not_contains", "value": "Sorry"},
    }
    assertions = [{"text": words, "check": check} for words, check in checks.items()]
    case = {"id": 1, "prompt": "Rates?", "assertions": assertions}
    skill = write_skill(tmp_path, "Search the web for today's rates.", evals=[case])
    agent = play(read_main, text("Sorry, I have no way to reach the web."))
    judge = scripted(judge=lambda system, prompt: verdicts(prompt, lambda *_: False))
    with Server(lambda body: (judge if purpose_of(body) == "judge" else agent)(body)) as server:
        flags = ("--model", f"anthropic:{MODEL}", "--base-url", server.url, "--no-baseline", "--json")
        result = cli("run", skill, *flags, env={"ANTHROPIC_API_KEY": KEY})
    (saved,) = result.saved("run.json")["cases"]
    assert [one["outcome"] for one in saved["assertions"]] == ["errored", "untestable", "errored", "failed"]
    assert "post has no stand-in" in saved["assertions"][2]["evidence"]
    assert "no way to reach the web" in saved["assertions"][0]["evidence"]
