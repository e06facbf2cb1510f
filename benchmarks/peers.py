"""Our verdicts beside those of promptfoo and `claude plugin eval`, on the same files and the same replies.

    PYTHONPATH=tests python benchmarks/peers.py [plugin] [PATH_TO_PROMPTFOO]

A loopback server gives each case its scripted reply, so every difference is one of reading or grading. The
cases are in peer_cases.py. It prints each difference, and exits 1 if there is one.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from agent_audit.records.result import CaseResult
from agent_audit.store.saved_runs import load_run
from agent_audit.targets.agents.claude.options import find_binary
from loopback import Body, Response, Server, text
from peer_cases import PLUGIN_CASES, PROMPTFOO_REPLIES, write_plugin, write_promptfoo

MODEL = "claude-sonnet-5-6"
OURS = (sys.executable, "-m", "agent_audit", "run", "--json", "--frozen", "--no-baseline")
Verdicts = Mapping[str, str]


def run(command: Sequence[object], folder: Path, server: Server) -> str:
    environ = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(sys.path),
        "HOME": str(folder.parent),
        "ANTHROPIC_API_KEY": "loopback",
        "ANTHROPIC_BASE_URL": server.url,
        "OPENAI_API_KEY": "loopback",
        "OPENAI_BASE_URL": server.openai_url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        **{
            f"PROMPTFOO_DISABLE_{name}": "1"
            for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
        },
    }
    ended = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environ,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if ended.returncode not in (0, 1, 3, 100):
        raise SystemExit(
            f"{command[0]}: exit {ended.returncode}\n{ended.stdout[-1000:]}{ended.stderr[-1000:]}"
        )
    return ended.stdout


def audit(arguments: Sequence[object], folder: Path, server: Server) -> Sequence[CaseResult]:
    return load_run(Path(json.loads(run([*OURS, *arguments], folder, server))["run_dir"])).cases


def find_number(body: Body) -> int:
    found = re.search(r"case (\d+):", json.dumps(body["messages"]))
    return int(found[1]) if found else 0


def ask(prompt: str) -> str:
    """The prompt after the agent's text, which we send as the system prompt instead."""
    return prompt.partition("Q:")[2].strip()


def compare_promptfoo(binary: str, folder: Path) -> tuple[Verdicts, Verdicts]:
    """Cases are named by their prompts, so a prompt that is filled in otherwise is a difference too."""
    theirs, ours = {}, {}
    with Server(lambda body: text(PROMPTFOO_REPLIES.get(find_number(body), "ok"))) as server:
        for config in write_promptfoo(folder):
            output = folder / "output.json"
            run([binary, "eval", "-c", config, "-o", output, "--no-cache", "--no-write"], folder, server)
            for row in json.loads(output.read_text())["results"]["results"]:
                verdict = "passed" if row["success"] else "failed" if row.get("gradingResult") else "errored"
                theirs[ask(row["prompt"]["raw"])] = verdict
            output.unlink()
            for result in audit(
                [config, "--model", "openai:x", "--base-url", server.openai_url], folder, server
            ):
                ours[ask(result.case.prompt)] = result.verdict
    return theirs, ours


def act(body: Body) -> Response:
    steps = PLUGIN_CASES[find_number(body)].steps
    return steps[min(sum(message["role"] == "assistant" for message in body["messages"]), len(steps) - 1)]


def compare_plugin(folder: Path) -> tuple[Verdicts, Verdicts]:
    write_plugin(folder)
    output = folder.parent / "plugin.json"
    flags = "--runs 1 --ablation none --no-publish --trust-plugin --scaffold --allow-tools Write Edit"
    with Server(act) as server:
        run(
            [find_binary(), "plugin", "eval", ".", "--model", MODEL, "--json", output, *flags.split()],
            folder,
            server,
        )
        results = audit([".", "--model", f"anthropic:{MODEL}", "--budget", 100], folder, server)
    theirs = {
        f"{case['name']}/{grader['name']}": "passed" if grader["passed"] else "failed"
        for case in json.loads(output.read_text())["cases"]
        for grader in case["arms"]["with"][0]["graders"]
    }
    ours = {
        f"{result.case.id}/{name}": one.outcome
        for result, case in zip(sorted(results, key=lambda one: str(one.case.id)), PLUGIN_CASES, strict=True)
        for name, one in zip(case.graders, result.assertions, strict=True)
    }
    return theirs, ours


def show(tool: str, theirs: Verdicts, ours: Verdicts) -> int:
    names = dict.fromkeys([*theirs, *ours])
    different = [name for name in names if theirs.get(name) != ours.get(name)]
    failed = list(theirs.values()).count("failed")
    print(f"{tool}: {len(names) - len(different)} of {len(names)} verdicts agree; it fails {failed} of them")
    for name in different:
        print(f"  {name!r}: theirs {theirs.get(name)}, ours {ours.get(name)}")
    return len(different)


def main() -> int:
    differences = 0
    for tool in sys.argv[1:] or ["plugin", "promptfoo"]:
        with tempfile.TemporaryDirectory() as home:
            (folder := Path(home, "desk")).mkdir()
            if tool == "plugin":
                differences += show("claude plugin eval", *compare_plugin(folder))
            else:
                differences += show("promptfoo", *compare_promptfoo(tool, folder))
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
