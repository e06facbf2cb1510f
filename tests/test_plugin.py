"""The plugin in the real Claude Code binary. A loopback server plays the agent and its subagents."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness import ROOT, copy_ticket
from host_agent import Host
from loopback import Response, Server, text, tool

CLAUDE = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
ANSWERER = "agent-audit:answerer"
COMMAND = "agent-audit run ticket-reply --model host"


def claude(*arguments, cwd, **variables):
    environ = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CLAUDE_CONFIG_DIR": str(Path.home() / "claude"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **variables,
    }
    done = subprocess.run(
        [CLAUDE, *arguments],
        cwd=cwd,
        env=environ,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def results_of(body):
    """Each tool call of the conversation, with its result as text."""
    blocks = [
        one for turn in body["messages"] if isinstance(turn["content"], list) for one in turn["content"]
    ]
    used = {one["id"]: one for one in blocks if one["type"] == "tool_use"}
    return [
        (
            used[one["tool_use_id"]]["name"],
            said if isinstance(said := one["content"], str) else json.dumps(said),
        )
        for one in blocks
        if one["type"] == "tool_result"
    ]


def orchestrate(body):
    """Do as the skill says."""
    name, said = [("Agent", ""), *results_of(body)][-1]
    if name == "Agent":
        return tool("Bash", command=COMMAND)
    listed = re.findall(r"(?m)^  (\w+) +(\S+\.request\.txt)", said)
    if not listed:
        return text(said)
    groups = {}
    for role, path in listed:
        groups.setdefault(path if role == "trial" else role, []).append(path)
    asked = {"description": "Answer", "subagent_type": ANSWERER, "run_in_background": False}
    calls = [
        ("Agent", asked | {"prompt": "Read each of these files: " + " ".join(one)}) for one in groups.values()
    ]
    return Response(calls=tuple(calls), stop="tool_use")


def answer(body, suite):
    """Read the requests, stray to the suite, and write the answers."""
    paths = re.findall(r"/\S+\.request\.txt", json.dumps(body["messages"][0]))
    results = results_of(body)
    if not results:
        return Response(
            calls=tuple(("Read", {"file_path": one}) for one in [*paths, str(suite)]), stop="tool_use"
        )
    if results[-1][0] == "Write":
        return text("done")
    requests = [re.sub(r"(?m)^ *\d+[\t→]", "", said) for _, said in results if "End of the request" in said]
    files = [
        {"file_path": re.search(r"\S+\.answer\.txt", one)[0], "content": Host().reply(one)}
        for one in requests
    ]
    return Response(calls=tuple(("Write", one) for one in files), stop="tool_use")


def is_subagent(body):
    return "You are given the paths" in json.dumps(body["system"])


@pytest.fixture
def plugin(tmp_path):
    for name in (".claude-plugin", "skills"):
        shutil.copytree(ROOT / name, tmp_path / "plugin" / name)
    return tmp_path / "plugin"


@pytest.mark.parametrize("manifest", ["plugin.json", "marketplace.json"])
def test_claude_code_accepts_the_manifests(plugin, manifest):
    assert "Validation passed" in claude(
        "plugin", "validate", "--strict", f".claude-plugin/{manifest}", cwd=plugin
    )


def test_the_plugin_has_the_version_of_the_package():
    """Claude Code updates an installed plugin only when its version changes."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert json.loads((ROOT / ".claude-plugin/plugin.json").read_text(encoding="utf-8"))["version"] == version


def test_an_audit_goes_through_real_subagents_to_a_verdict(tmp_path, plugin):
    """No permission is granted here, and a prompt would be refused: the plugin needs none."""
    skill = copy_ticket(work := tmp_path / "work")
    claude("plugin", "marketplace", "add", str(plugin), cwd=work)
    claude("plugin", "install", "agent-audit@agent-audit", cwd=work)
    (work / "CLAUDE.md").write_text("The project's own house rules.")

    with Server(
        lambda body: answer(body, skill / "SKILL.md") if is_subagent(body) else orchestrate(body)
    ) as server:
        keys = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"}
        said = claude(
            "-p", "/agent-audit:agent-audit ticket-reply", "--permission-mode", "default", cwd=work, **keys
        )

    summary = json.loads((skill / "run/run-1/summary.json").read_text(encoding="utf-8"))
    assert "PASSED ticket-reply" in said and (summary["cases"]["passed"], summary["model"]) == (5, "host")
    assert "Run it until it stops waiting" in json.dumps(server.bodies[0])
    subagents = [body for body in server.bodies if is_subagent(body)]
    finished = [results_of(body) for body in subagents if "Write" in dict(results_of(body))]
    assert sum("<schema>" not in json.dumps(one) for one in finished) == summary["calls"]["trial"] == 10
    assert all("may only read its request" in json.dumps(one) for one in finished)
    assert {one["name"] for body in subagents for one in body["tools"]} == {"Read", "Write"}
    assert "house rules" in json.dumps(server.bodies[0]) and "own house rules" not in json.dumps(subagents)
    assert sorted(path.name for path in work.iterdir()) == ["CLAUDE.md", "ticket-reply"]


FOLDER = "/work/.agent-audit-host-a_1"


@pytest.mark.parametrize(
    ("agent", "name", "path", "decision"),
    [
        (ANSWERER, "Read", f"{FOLDER}/0f.request.txt", "allow"),
        (ANSWERER, "Write", f"{FOLDER}/0f.answer.txt", "allow"),
        (ANSWERER, "Write", r"C:\work\.agent-audit-host-a_1\0f.answer.txt", "allow"),
        (ANSWERER, "Write", f"{FOLDER}/0f.request.txt", "deny"),
        (ANSWERER, "Write", f"{FOLDER}/../0f.answer.txt", "deny"),
        (ANSWERER, "Read", "/work/skill/refs/schemas.json", "deny"),
        ("general-purpose", "Write", f"{FOLDER}/0f.answer.txt", None),
        (None, "Write", "/work/notes.txt", None),
    ],
)
def test_the_guard_decides_by_the_call_and_not_by_what_is_written(agent, name, path, decision):
    content = json.dumps(
        {"agent_type": ANSWERER, "tool_name": "Read", "file_path": f"{FOLDER}/0f.answer.txt"}
    )
    call = {"agent_type": agent, "tool_name": name, "tool_input": {"content": content, "file_path": path}}
    said = subprocess.run(
        ["sh", ROOT / ".claude-plugin/guard.sh"],
        input=json.dumps(call),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert (json.loads(said)["hookSpecificOutput"]["permissionDecision"] if said else None) == decision
