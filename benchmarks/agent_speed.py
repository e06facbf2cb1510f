"""The agent runner beside `claude plugin eval`: PYTHONPATH=tests python benchmarks/agent_speed.py [JOBS...]

Both run the same 12 cases, with and without the skill, three times each, with one judged assertion, through the
binary that claude-agent-sdk bundles. A loopback Messages server answers every request after 2 s.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent_audit.targets.agents.claude.options import find_binary
from loopback import Body, Response, Server, delayed, text, tool

CASES, LATENCY_S, MODEL = 12, 2, "claude-sonnet-5-6"
SKILL = "---\nname: greeter\ndescription: Greets people. Use for any greeting.\n---\nAlways say hello.\n"


def is_judge_call(body: Body) -> bool:
    return not body.get("tools")


def respond(body: Body) -> Response:
    """An agent that has the skill spends one turn loading it, in whichever way its harness offers."""
    whole = json.dumps(body["messages"])
    if is_judge_call(body):
        verdict = {"verdicts": [{"n": 1, "quote": "hello", "reason": "", "holds": True}]}
        return text(json.dumps(verdict) if "format" in body.get("output_config", {}) else "PASS")
    if "tool_result" not in whole and (path := re.search(r"/[^\s\"\\]*/skill/SKILL\.md", whole)):
        return tool("Read", file_path=path[0])
    if "tool_result" not in whole and "Greets people" in json.dumps(body):
        return tool("Skill", skill="greeter")
    return text(f"hello {time.monotonic_ns()}")


def write_cases(skill: Path, *, ours: bool) -> None:
    prompts = [f"Greet guest {number}." for number in range(CASES)]
    if ours:
        (skill / "refs").mkdir()
        suite = {"evals": [{"prompt": prompt, "assertions": ["It greets."]} for prompt in prompts]}
        (skill / "refs" / "schemas.json").write_text(json.dumps(suite))
        return
    for number, prompt in enumerate(prompts):
        case = {
            "schema_version": "1.1",
            "name": f"case-{number}",
            "execution": {"prompt": prompt, "allowed_tools": ["Read", "Skill"]},
            "graders": [{"type": "llm", "name": "greets", "criteria": "It greets."}],
        }
        (folder := skill / "evals" / f"case-{number}").mkdir(parents=True)
        (folder / "case.yaml").write_text(json.dumps(case))


def measure(name: str, command: list[str], *, ours: bool) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Server(lambda body: delayed(respond(body), LATENCY_S)) as server,
    ):
        (skill := Path(home, "greeter")).mkdir()
        (skill / "SKILL.md").write_text(SKILL)
        write_cases(skill, ours=ours)
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "ANTHROPIC_API_KEY": "loopback",
            "ANTHROPIC_BASE_URL": server.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        began = time.perf_counter()
        ended = subprocess.run(
            command, cwd=skill, env=environ, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        seconds = time.perf_counter() - began
    if ended.returncode:
        raise SystemExit(f"{name}: exit {ended.returncode}\n{ended.stdout[-1000:]}{ended.stderr[-1000:]}")
    judged = sum(map(is_judge_call, server.bodies))
    print(f"| {name} | {seconds:.0f} s | {len(server.bodies) - judged} | {judged} |", flush=True)


if __name__ == "__main__":
    print("| Harness | Time | Agent requests | Judge calls |\n|---|---|---|---|")
    flags = f"run . --model anthropic:{MODEL} --repeat 3 --concurrency 32 --budget 100"
    measure("agent-audit, concurrency 32", [sys.executable, "-m", "agent_audit", *flags.split()], ours=True)
    for jobs in sys.argv[1:] or ["8", "1"]:
        flags = f"plugin eval . -j {jobs} --model {MODEL} --judge-model {MODEL} --no-publish --trust-plugin"
        measure(f"claude plugin eval -j {jobs}", [str(find_binary()), *flags.split()], ours=False)
